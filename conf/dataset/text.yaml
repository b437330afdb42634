# Your own lines of text, for a language model: dataset=text dataset.path=FILE_OR_FOLDER
defaults:
  - /schema/ProblemSettings@_here_
  - _self_
  - override /family@_global_.family: lines

_target_: framework.data.text.parallel.PlainText
name: text
