"""The Kafka side of stream-svdd: the worker, the command line and the client."""
