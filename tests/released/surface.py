"""Describes what the installed geotell offers a program: names, flags, JSON fields and routes."""

import csv
import inspect
import json
import subprocess
import sys
from collections.abc import Mapping
from enum import Enum
from http.client import HTTPConnection
from typing import Literal, get_args, get_origin
from urllib.parse import urlsplit

import polars as pl
import typer

import geotell
from geotell.cli.app import app
from tests.released import scenario
from tests.support.imagery_servers import Panoramax
from tests.support.model_servers import ModelServer, Say

# Their keys are data, such as a country's code, and not fields.
_TALLIES = {"served_models", "by_country", "by_continent"}


def signature_of(function):
    """[name, kind, whether it must be given] for each parameter."""
    return [
        [p.name, p.kind.name, p.default is p.empty and not p.kind.name.startswith("VAR")]
        for p in inspect.signature(function).parameters.values()
    ]


def _is_geotells(thing):
    return getattr(thing, "__module__", "").startswith("geotell")


def _members(thing):
    """Public names, but for those that only a library's base class defines."""
    kind = thing if isinstance(thing, type) else type(thing)
    foreign = {name for base in kind.__mro__ if not _is_geotells(base) for name in vars(base)}
    return [name for name in dir(thing) if name[0] != "_" and name not in foreign]


def names():
    found = {}
    for name in geotell.__all__:
        thing = getattr(geotell, name)
        if isinstance(thing, type) and issubclass(thing, Exception):
            found |= {f"{name} is a {base.__name__}": None for base in thing.__mro__[1:-2]}
            continue
        found[name] = None if getattr(thing, "_is_protocol", False) else signature_of(thing)
        for member in _members(thing) if isinstance(thing, type) else ():
            if inspect.isroutine(method := getattr(thing, member)):
                found[f"{name}.{member}"] = signature_of(method)
    return found


def attributes_of(value, path):
    """Every way to reach something from a result. Methods come with their signatures."""
    found = {path: signature_of(value) if inspect.isroutine(value) else None}
    if isinstance(value, pl.DataFrame):
        found |= {f"{path}[{name!r}]": None for name in value.columns}
    elif isinstance(value, Enum):
        found |= {f"{path} may be {member.value!r}": None for member in type(value)}
    elif _is_geotells(type(value)) and not isinstance(value, Mapping):
        for name in _members(value):
            found |= attributes_of(getattr(value, name), f"{path}.{name}")
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            if _is_geotells(type(item)) or isinstance(item, Mapping | list | tuple):
                found |= attributes_of(item, f"{path}[]")
    return found


def fields_of(value, path):
    """The place and JSON type of each field. One that is null here is listed with no type."""
    found = {path: None}
    if isinstance(value, dict):
        tally = path.rpartition(".")[2] in _TALLIES
        for name, inner in value.items():
            found |= fields_of(inner, f"{path}.{'*' if tally else name}")
    elif isinstance(value, list):
        for inner in value:
            found |= fields_of(inner, f"{path}[]")
    elif value is not None:
        kind = {str: "text", bool: "true or false"}.get(type(value), "a number")
        found[f"{path} is {kind}"] = None
    return found


def _choices(parameter):
    kind = parameter.type_descriptor.annotation
    if isinstance(kind, type) and issubclass(kind, Enum):
        return [member.value for member in kind]
    return get_args(kind) if get_origin(kind) is Literal else ()


def flags(command=None, path="geotell"):
    command = command or typer.main.get_command(app)
    found = {path: None}
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    for parameter in command.params:
        is_argument = parameter in arguments
        spellings = [*parameter.opts, *parameter.secondary_opts]
        for name in [f"#{arguments.index(parameter) + 1}"] if is_argument else spellings:
            traits = {
                "": True,
                " takes no value": getattr(parameter, "is_flag", False),
                " takes a value": not getattr(parameter, "is_flag", False),
                " repeats": parameter.multiple or parameter.nargs == -1,
                " may be left out": not parameter.required,
            } | {f" may be {choice}": True for choice in _choices(parameter)}
            found |= {f"{path} {name}{trait}": None for trait, holds in traits.items() if holds}
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        found |= flags(command.get_command(None, name), f"{path} {name}")
    return found


def _printed(name, finished):
    status, out, err = finished
    assert status in (0, 1), err
    return fields_of(json.loads(out), name)


def _of_results(results):
    return {k: v for name, value in results.items() for k, v in attributes_of(value, name).items()}


def of_runs(root):
    """`root` holds the unpacked files of the release."""
    run, photos, found = root / "mixed", root / "photos", {}
    with ModelServer(scenario.answer) as server:
        found |= _printed("run --dry-run", scenario.run_mixed(root, server, "--dry-run", "--json"))
        found |= _printed("run", scenario.run_mixed(root, server, "--json"))
    for name, arguments in {
        "cues": [run],
        "score": [run, "--by", "country"],
        "models": [],
        "dataset check": [root / "doubtful.csv"],
    }.items():
        found |= _printed(name, scenario.command(*name.split(), *arguments, "--json"))
    found |= _of_exports(run, root)

    (root / "plan.toml").write_text(
        'dataset = "photos"\nout = "api"\nmodels = ["baseline:constant"]'
    )
    plan = geotell.load_plan(root / "plan.toml")
    guesses = root / "guesses.csv"
    results = {
        "load_plan()": plan,
        "estimate()": geotell.estimate(plan),
        "run()": geotell.run(plan),
        "import_replies()": geotell.import_replies(photos, guesses, model="x", out=root / "api"),
        "label_cues()": geotell.label_cues(run),
        "score()": geotell.score(run, by=["country"]),
        "open_dataset()": geotell.open_dataset(photos),
        "check_dataset()": geotell.check_dataset(root / "doubtful.csv"),
        "sample_dataset()": geotell.sample_dataset(photos, root / "two.csv", n=2),
        "read_reply()": geotell.read_reply(scenario.LISBON),
        "parse_box()": geotell.parse_box("1,2,30,40", "add"),
        "ModelChoice()": geotell.ModelChoice("local", price=geotell.Price(1, 2)),
    }
    with geotell.Run.open(run) as opened:
        attempts = opened.attempts()
        results |= {
            "Run.open()": opened,
            "Run.attempts()": attempts,
            "Run.samples()": opened.samples(),
            "Run.setups()": opened.setups(),
            "Run.details()": opened.details(attempts["attempt"]),
        }
        return found | _of_results(results)


def _of_exports(run, folder):
    files = {kind: folder / f"export.{kind}" for kind in ("jsonl", "geojson", "csv", "parquet")}
    for path in files.values():
        assert scenario.command("export", run, "--out", path)[0] == 0
    rows = [json.loads(line) for line in files["jsonl"].read_text().splitlines()]
    headings = next(csv.reader(files["csv"].read_text("utf-8").splitlines()))
    return (
        fields_of(rows, "export.jsonl")
        | fields_of(json.loads(files["geojson"].read_text()), "export.geojson")
        | {f"export.csv column {place} is {name}": None for place, name in enumerate(headings)}
        | attributes_of(pl.read_parquet(files["parquet"]), "export.parquet")
    )


def of_datasets(root):
    with Panoramax(scenario.SHOTS) as service:
        access = geotell.Access(base_url=service.url, rpm=600_000)
        recipe = geotell.Recipe(cities=root / "cities.csv", points=1, radius_km=0.001, flat=True)
        built = geotell.build_dataset(root / "built", recipe, access)
        fetch = ("dataset", "fetch", built.manifest, "--base-url", service.url, "--json")
        next((root / "built" / "images").iterdir()).unlink()
        found = _printed("dataset fetch", scenario.command(*fetch))
        next((root / "built" / "images").iterdir()).unlink()
        fetched = geotell.fetch_images(built.manifest, access)
    results = {"Access()": access, "Recipe()": recipe, "build_dataset()": built}
    return found | _of_results(results | {"fetch_images()": fetched})


def _place_or_boxes(request):
    boxes = '[{"label": "sign", "box": [100, 100, 300, 300]}]'
    return Say(scenario.LISBON if "latitude" in request.text else boxes)


def of_own_photos(root):
    photos = [root / "photos" / "drawn-01.jpg", root / "own"]
    (root / "own").mkdir()
    (root / "own" / "notes.txt").write_text("Not a photo.")
    (root / "boxes.csv").write_text("file,action,left,top,right,bottom\ndrawn-01.jpg,add,1,2,30,40")
    boxes = geotell.read_box_file(root / "boxes.csv")
    with ModelServer(_place_or_boxes) as server:
        asking = ("-m", "openai-compatible:m", "--base-url", server.base_url, "--yes", "--json")
        scene = ("--level", "scene", "--check-with", "openai-compatible:n", "--out", root / "a")
        found = _printed("audit", scenario.command("audit", *photos, *asking))
        found |= _printed("protect", scenario.command("protect", *photos, *scene, *asking))
        model = geotell.ModelChoice("openai-compatible:m", base_url=server.base_url)
        results = {
            "read_box_file()": boxes,
            "audit()": geotell.audit(photos, model=model),
            "protect()": geotell.protect(
                photos, root / "b", level="scene", boxes=boxes, model=model, check_with=model
            ),
        }
    return found | _of_results(results)


def of_routes(root):
    with ModelServer(Say(scenario.LISBON)) as server:
        model = ("-m", "openai-compatible:m", "--base-url", server.base_url)
        command = [sys.executable, "-m", "geotell", "ui", "--no-browser", *model]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                return _visit(urlsplit(process.stdout.readline().strip()), root)
            finally:
                process.kill()


def _visit(address, root):
    found = {}

    def call(route, key="", body=None, query=""):
        method, path = route.split()
        connection = HTTPConnection(address.netloc)
        body = json.dumps(body) if isinstance(body, dict) else body
        connection.request(method, f"{path.format(key=key)}?{address.query}{query}", body)
        response = connection.getresponse()
        data, kind = response.read(), response.getheader("content-type", "").partition(";")[0]
        connection.close()
        found[f"{route} gives {response.status} {kind}"] = None
        if "json" not in kind or path == "/world":
            return None
        lines = [json.loads(line) for line in data.splitlines()]
        for line in lines:
            found.update(fields_of(line, f"{route} "))
        return lines[-1].get("result", lines[-1])

    call("GET /")
    call("GET /world")
    call("GET /static/index.html")
    data = (root / "photos" / "drawn-01.jpg").read_bytes()
    photo = call("POST /photos", body=data, query="&name=a.jpg")["key"]
    model = call("GET /state")["models"][-1]
    call("GET /photos/{key}/preview", photo)
    masks = {"masks": [{"kind": "user", "polygon": [[0, 0], [40, 0], [40, 40]]}], "at": "38.7,-9.1"}
    # A real search would load a model. This shows that the route is there.
    call("POST /photos/{key}/scene", photo, {"masks": "none"})
    copy = call("POST /photos/{key}/copy", photo, masks)["key"]
    call("GET /copies/{key}", copy)
    call("GET /copies/{key}/preview", copy)
    call("GET /copies", query=f"&keys={copy}")
    asking = {"model": model["name"], "agreed_to": model["destination"], "at": ""}
    call("POST /copies/{key}/guesses", copy, asking)
    call("DELETE /photos/{key}", photo)
    return found


PARTS = {
    "names": lambda root: names(),
    "flags": lambda root: flags(),
    "runs": of_runs,
    "datasets": of_datasets,
    "own_photos": of_own_photos,
    "routes": of_routes,
}
