"""From archives and folders to one dataset form; splits; sampling."""
