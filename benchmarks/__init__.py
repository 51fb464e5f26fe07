"""Measurements on real data. `CROPWARD_DATA` names the folder that holds the datasets."""
