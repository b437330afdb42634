# tf.data operations only, so that it runs on the hosts of a pod. TensorFlow only.
name: graph
