import pytest

from id3gen.database.session import Session


@pytest.fixture
def query_log(monkeypatch):
    """The SQL and the result's row count of each call of `Session.fetch_columns`."""
    entries, fetch_columns = [], Session.fetch_columns

    def fetch_and_record(session, sql):
        result = fetch_columns(session, sql)
        if not sql.startswith("SHOW"):  # It reads only the catalog.
            entries.append((sql, len(result[0])))
        return result

    monkeypatch.setattr(Session, "fetch_columns", fetch_and_record)
    return entries
