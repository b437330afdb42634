# Your own images, in class folders or flat: dataset=folder dataset.path=FOLDER
_target_: framework.data.sources.folder.Folder
name: folder
