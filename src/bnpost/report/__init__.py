"""Put questions to a model, and assemble its report from the answers."""
