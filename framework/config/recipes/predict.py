"""The settings of `recipes.predict`."""

from framework.config.network import ModelSettings

SCHEMAS = (ModelSettings,)
