"""The dashboards against Grafana's own types, at the version that docker-compose.yml runs."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from platformdirs import user_cache_path

from pemwatch.infra.grafana.board import Board
from pemwatch.infra.grafana.provisioning import dashboards
from pemwatch.models import Bundle
from pemwatch.models.profile import Profile, Sensor

[VERSION] = re.findall(
    r"grafana/grafana:(\S+)", (Path(__file__).parents[2] / "docker-compose.yml").read_text()
)
PACKAGES = [f"@grafana/schema@{VERSION}", "typescript@5.9.3"]
KINDS = ["stat", "table", "timeseries", "state-timeline", "heatmap"]
OWN_PLANT = Bundle(Profile("own", (Sensor("time"), Sensor("flow", "m³/h")), period_s=0.05, window=7))

# JSON spells an enum's member as its value, which TypeScript takes only after this.
PLAIN = """type Plain<T> = T extends string ? `${T}` : T extends (infer Item)[] ? Plain<Item>[]
  : T extends object ? { [Key in keyof T]: Plain<T[Key]> } : T;
type Query = { refId: string, rawQuery: boolean, query: string, resultFormat: string, alias: string };
type Board = Omit<Plain<Dashboard>, "annotations">
  & { annotations: { list: Plain<AnnotationQuery<Query>>[] } };
"""


@pytest.fixture(scope="module")
def modules():
    folder = user_cache_path("pemwatch") / f"grafana-schema-{VERSION}"
    if not (folder / "installed").exists():
        options = ["--prefix", folder, "--no-package-lock", "--ignore-scripts", "--no-audit", "--silent"]
        subprocess.run(["npm", "install", *options, *PACKAGES], check=True)
        (folder / "installed").touch()
    return folder / "node_modules"


def declarations(dashboard):
    """The dashboard's type leaves a panel's options open, so each is held to that panel's own."""
    yield "Board", dashboard
    for panel in dashboard["panels"]:
        module, config = panel["type"].replace("-", ""), panel["fieldConfig"]
        yield f"Plain<{module}.Options>", panel["options"]
        settings = [
            {one["id"]: one["value"] for one in override["properties"]} for override in config["overrides"]
        ]
        customs = [config["defaults"].get("custom")]
        for setting in settings:
            customs.append({key[7:]: setting.pop(key) for key in list(setting) if key.startswith("custom.")})
            yield "Plain<FieldConfig>", setting
        yield from ((f"Partial<Plain<{module}.FieldConfig>>", custom) for custom in customs if custom)


def test_the_dashboards_fit_grafanas_schema_and_a_wrong_option_would_not(modules, tmp_path):
    lines = ['import type { AnnotationQuery, Dashboard, FieldConfig } from "@grafana/schema";', PLAIN]
    types = modules / "@grafana/schema/dist/types/raw/composable"
    for kind in (kind.replace("-", "") for kind in KINDS):
        lines.append(f'import type * as {kind} from "{types / kind}/panelcfg/x/types.gen";')
    bundles = [Bundle.load("ec100"), OWN_PLANT]
    boards = [one for bundle in bundles for one in dashboards(Board("pemwatch", bundle, 10)).values()]
    for number, (kind, value) in enumerate(pair for board in boards for pair in declarations(board)):
        lines.append(f"export const v{number}: {kind} = {json.dumps(value)};")
    for number, mistake in enumerate(['{"mergValues": true}', '{"showValue": "sometimes"}']):
        lines += [
            "// @ts-expect-error",
            f"export const x{number}: Partial<Plain<statetimeline.Options>> = {mistake};",
        ]
    (tmp_path / "node_modules").symlink_to(modules)
    (tmp_path / "check.ts").write_text("\n".join(lines))
    options = "--noEmit --strict --skipLibCheck --module esnext --moduleResolution bundler --lib es2022"
    done = subprocess.run(
        [modules / ".bin/tsc", *options.split(), "check.ts"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_a_plant_gets_panels_for_its_own_sensors_and_none_for_views_that_it_lacks():
    panels = {panel["title"]: panel for panel in dashboards(Board("own", OWN_PLANT, 10))["stack"]["panels"]}
    assert panels["Flow"]["fieldConfig"]["defaults"]["unit"] == "suffix: m³/h"
    assert panels["Flow"]["interval"] == "1000ms"
    assert not [title for title in panels if title.startswith(("Network", "Rules", "Baseline", "Attention"))]


@pytest.mark.parametrize("namespace", ["a", "n" * 30, "n" * 100])
def test_links_and_data_sources_name_what_exists_by_uids_that_grafana_takes(namespace):
    board = Board(namespace, OWN_PLANT, 10)
    boards = dashboards(board).values()
    uids, text = {one["uid"] for one in boards}, json.dumps(list(boards))
    assert all(re.fullmatch(r"[\w-]{1,40}", uid) for uid in [*uids, board.source["uid"]])
    assert set(re.findall(r"/d/([\w-]+)", text)) == {board.uid("fleet"), board.uid("stack")} < uids
    assert all(panel["datasource"] == board.source for one in boards for panel in one["panels"])
