# The whole image, resized to image_size.
train: []
eval: []
