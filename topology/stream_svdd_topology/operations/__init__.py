"""Look at a running detector, and give it orders, through Kafka alone."""
