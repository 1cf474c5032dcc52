"""TensorFlow's file formats: protos, tensor bundles and filesystems."""
