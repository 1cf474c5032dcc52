"""`tensorbrook check`: the TensorFlow names that a project uses and tensorbrook lacks."""
