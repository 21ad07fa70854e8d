"""What pemwatch runs on: local servers, provisioning and dashboards."""
