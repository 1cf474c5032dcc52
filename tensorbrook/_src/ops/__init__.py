"""Op families. Each op's signature, traits, shape rule, kernel and gradient stand together."""
