"""DVT's commands against the scripted server, where the emulator is more lenient than BigQuery."""

import json
from contextlib import closing

import pytest

from tests.support.bigquery.scripted import ScriptedGoogle, failed, refusal

TABLES = "-sc bq -tc bq -tbls d.status"


@pytest.fixture
def google(desk):
    with closing(ScriptedGoogle()) as server:
        server.add_table("status", {"id": "INTEGER", "Status": "STRING"}, [["1", "new"]])
        desk.save("bq", source_type="BigQuery", project_id="p", api_endpoint=server.url)
        yield server


def first_query(google, desk, command):
    google.cue("insert", *[refusal(400, "invalidQuery")] * 4)
    desk.ours(command)
    return google.seen("insert")[0].json["configuration"]["query"]


def test_a_column_named_like_its_table_is_not_the_row(google, desk):
    query = first_query(google, desk, f"validate column {TABLES} --count status,id")["query"]
    assert "`status`.`Status` AS t" in query and "(SELECT `id` AS t" in query


def test_groups_ignore_the_collation(google, desk):
    query = first_query(google, desk, f"validate column {TABLES} -gc status")["query"]
    assert "GROUP BY t0, COLLATE(t0, '')" in query


def test_a_place_is_measured_here(google, desk):
    google.add_table("places", {"at": "GEOGRAPHY"}, [["POINT(1 2)"]])
    rows = desk.our_rows("validate column -sc bq -tc bq -tbls d.places --sum at")
    assert [row["source_agg_value"] for row in rows] == ["1", "10"]


def test_datasets_of_every_location_are_found_in_the_datas_project(google, desk):
    fields = {"project_id": "p", "billing_project_id": "payer", "api_endpoint": google.url}
    desk.save("bq", source_type="BigQuery", **fields)
    (pair,) = json.loads(desk.succeed("find-tables -sc bq -tc bq").out)
    assert (pair["schema_name"], pair["table_name"]) == ("d", "status")
    assert {request.names["project"] for request in google.seen("datasets")} == {"p"}
    views = first_query(google, desk, "find-tables -sc bq -tc bq -iv")
    assert views["connectionProperties"] == [{"key": "dataset_project_id", "value": "p"}]
    google.cue("datasets", refusal(403, "accessDenied"))
    assert "--allowed-schemas" in desk.refusal("find-tables -sc bq -tc bq")


def test_a_connection_sets_what_errors_advise(google, desk):
    command = f"validate row {TABLES} --hash '*' -pk id"
    google.outcomes.append(failed("responseTooLarge"))
    outcome = desk.ours(command)
    assert "scratch_dataset=DATASET to the endpoint or the saved" in outcome.out + outcome.err
    fields = {"source_type": "BigQuery", "project_id": "p", "api_endpoint": google.url}
    fields |= {"scratch_dataset": "spare", "max_bytes_billed": 5000, "location": "EU"}
    fields |= {"time_travel": False, "trust_policies": "true"}
    desk.succeed(f"connections add -c bq Raw --json '{json.dumps(fields)}'")
    hidden = {"rowLevelSecurityStatistics": {"rowLevelSecurityApplied": True}}
    google.outcomes.extend([{"statistics": hidden}] * 8)
    desk.succeed(command)
    job = google.queries()[-1]
    assert (job["destinationTable"]["datasetId"], job["maximumBytesBilled"]) == ("spare", "5000")
    assert "SYSTEM_TIME" not in job["query"]
    assert google.seen("insert")[-1].json["jobReference"]["location"] == "EU"
    flags = f"--project-id p --api-endpoint {google.url} --scratch-dataset other"
    desk.succeed(
        f"connections add -c bq BigQuery {flags} --trust-policies true --storage-api false"
    )
    desk.succeed(command)
    assert google.queries()[-1]["destinationTable"]["datasetId"] == "other"
