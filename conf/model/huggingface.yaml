# A public model, on Lightning: model=huggingface model.name=facebook/dinov2-small
# In recipes.seq2seq and recipes.decode, it is an encoder-decoder such as google-t5/t5-small.
_target_: framework.engines.lightning.models.public.HuggingFace
name: ???
pretrained: true
options: {}
