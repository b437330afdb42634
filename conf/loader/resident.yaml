# The whole set on the device as uint8, rendered there in batches. Lightning only.
name: resident
