"""A poll or a window has one order of day and month, as a file does."""

import pytest

from tests.support.http_server import Response, serve
from tests.support.shop import change, create_orders, declare_orders, ids


def test_a_later_page_settles_the_order_of_day_and_month_for_all(project):
    first = Response([{"a": "03/04/2024", "b": "04/13/2024"}], headers={"Link": '</2>; rel="next"'})
    with serve(first, [{"a": "13/04/2024", "b": "03/04/2024"}]) as api:
        project.env["WEIR_CONN_API"] = api.url
        http = {"connection": "api", "paginate": {"type": "link"}}
        project.declare({"a": "date", "b": "date"}, http=http)
        project.ingest()
    assert project.rows() == [("2024-04-03", "2024-04-13"), ("2024-04-13", "2024-03-04")]


@pytest.mark.parametrize(("last", "status"), [("14/04/2024", 0), ("04/14/2024", 1)])
def test_a_databases_text_dates_have_one_order(project, monkeypatch, last, status):
    monkeypatch.setattr("beam_ingest.limits.CHUNK_BYTES", 300_000)  # for two batches
    create_orders(project, 20_000)
    change(
        project,
        f"""update orders set note = case id when 1 then '13/04/2024' when 20000 then '{last}'
        else '03/04/2024' end""",
    )
    declare_orders(project, {"id": "int64", "note": "date"}, mode="replace")
    message = project.ingest(status=status).err
    assert ("Set its `format`" in message) == bool(status)
    assert len(ids(project, "note = '2024-04-03'")) == (0 if status else 19_998)
