"""The Faust apps that run the monitor and its sinks on Kafka."""
