"""Sources of recordings, and the replayer that sends them to Kafka."""
