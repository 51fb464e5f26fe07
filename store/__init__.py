"""What is stored: tables, blobs, jobs, releases, and their mirror in MLflow."""
