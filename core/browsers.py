"""Tell what another web page sent through the user's browser from what the user or a program sent."""

from collections.abc import Mapping

FOREIGN = "This request comes from another web page, and was refused."


def is_foreign(headers: Mapping[str, str], start_page: bool) -> bool:
    """Another port of the same host is another page. It may link to the `start_page`, which changes nothing."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none") and not (start_page and headers.get("sec-fetch-dest") == "document")
    # Browsers send only `Origin` to a host that is neither loopback nor behind TLS.
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
