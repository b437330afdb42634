# Only the run folder's own files: metrics.jsonl, result.json and report.html.
name: none
