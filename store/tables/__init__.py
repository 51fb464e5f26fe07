"""The database. Times are seconds since the epoch; a change here needs a migration."""

from store.tables.access import AuditEntry, Receipt, Token
from store.tables.base import Table, new_id
from store.tables.data import Dataset, Specimen
from store.tables.flights import Map, Prescription
from store.tables.models import Approval, Deletion, Robot, Version
from store.tables.work import Checkpoint, Helper, Job, Part, Run, Search, Secret, Trial, Worker

__all__ = [
    "Approval",
    "AuditEntry",
    "Checkpoint",
    "Dataset",
    "Deletion",
    "Helper",
    "Job",
    "Map",
    "Part",
    "Prescription",
    "Receipt",
    "Robot",
    "Run",
    "Search",
    "Secret",
    "Specimen",
    "Table",
    "Token",
    "Trial",
    "Version",
    "Worker",
    "new_id",
]
