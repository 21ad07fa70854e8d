"""InfluxDB, Alertmanager and MQTT."""
