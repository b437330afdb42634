_target_: fabrics.Fabrics
name: fabrics
options: # the constructor's keywords
  count: 1200
