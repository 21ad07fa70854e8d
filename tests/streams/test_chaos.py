from contextlib import closing

from benchmarks.chaos import Site, chaos


def test_a_short_chaos_run_ends_as_an_unbroken_one_in_the_topics_and_in_influxdb(
    kafka, influx, namespace, tmp_path
):
    strikes = [("influx", "kill"), ("worker", "stop"), ("kafka", "kill"), ("worker", "kill")]
    with closing(Site(kafka, influx, namespace, tmp_path)) as site:
        result = chaos(site, stacks=20, samples=800, strikes=strikes, seed=1)
    assert result["diagnoses"] >= 20 * 80
    assert result["incidents"] > 0
    assert {count for name, count in result.items() if name.startswith("wrong")} == {0}, result
