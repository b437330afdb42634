defaults:
  - schema/DecodeCommandSettings
  - base/training
  - _self_
  - model: null # a public model, in place of run=RUN
  - family: sentences # a dataset's file may name another
  - dataset: null # the run's own
  - hardware: auto
  - override hydra/help: command
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: decode

hydra:
  help:
    header: Decode datasets, a file or typed lines with a Transformer.
    footer: |
      python -m recipes.decode run=RUN                          # its evaluation split, with scores
      python -m recipes.decode run=RUN dataset.eval_split=test decode.beam_size=8
      python -m recipes.decode run=RUN 'decode.problems=[copy,reverse]' decode.num_samples=20
      python -m recipes.decode run=RUN input=news.en output=news.de
      python -m recipes.decode run=RUN input=-                  # standard input, or a prompt
      python -m recipes.decode model=huggingface model.name=google-t5/t5-small input=- \
        "decode.prefix='translate English to German: '"
