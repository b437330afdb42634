# Later entries win, and the command line wins over all of them.
defaults:
  - schema/SequenceSettings
  - base/training
  - _self_
  - task: seq2seq
  - family: sentences # a dataset's file may name another
  - dataset: reverse
  - preset: seq2seq/${family} # picks the model, optimizer and sizes
  - hardware: auto
  - loader: auto
  - tracker: none
  - experiment: null
  - override hydra/help: tandem
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

recipe: seq2seq
sweep:
  metric: eval/bleu

hydra:
  help:
    header: Train a Transformer to turn one sequence into another. batch_size counts tokens.
    footer: |
      python -m recipes.seq2seq                                 # reverse letters, offline
      python -m recipes.seq2seq experiment=seq2seq_multi30k_cpu # English to German
      python -m recipes.seq2seq dataset=parallel dataset.path=corpus dataset.source=en dataset.target=fr
      python -m recipes.seq2seq dataset=text dataset.path=poems.txt   # a language model
      python -m recipes.seq2seq dataset=digit_strips engine=tensorflow
      python -m recipes.decode run=RUN                          # then decode with it
