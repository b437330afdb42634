"""Each library's way to the same batches. A contender yields float32 images for ever."""
