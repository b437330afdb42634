app_name: ${hydra.job.name}
header: ""
footer: ""
template: |
  ${hydra.help.header}

  == Examples ==
  ${hydra.help.footer}
  == Choices (group=option) ==
  $APP_CONFIG_GROUPS
  == Settings (key=value), as this command would have them ==
  $CONFIG
  --hydra-help lists Hydra's own flags.
