"""Problems for sequence models: corpora, vocabularies and batches of tokens."""
