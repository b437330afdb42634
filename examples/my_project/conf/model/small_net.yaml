_target_: small_net.SmallNet
name: small_net
options: # the constructor's keywords
  width: 16
