"""The Celery worker, the job supervisor, and one module for each kind of job."""
