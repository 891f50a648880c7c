"""The web console. It reads only our Kafka topics, so one of it shows a whole fleet."""
