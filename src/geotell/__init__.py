"""Measure how well models tell where a photo was taken, and protect your own photos."""

import ast
import os
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from geotell.analysis.scores import Scores as Scores
    from geotell.audit.auditing import audit as audit
    from geotell.datasets.builder.building import build_dataset as build_dataset
    from geotell.datasets.builder.fetching import fetch_images as fetch_images
    from geotell.datasets.builder.plan import Recipe as Recipe
    from geotell.datasets.checking import check_dataset as check_dataset
    from geotell.datasets.imagery.sources import Access as Access
    from geotell.datasets.opening import open_dataset as open_dataset
    from geotell.datasets.sample import Dataset as Dataset
    from geotell.datasets.sample import Sample as Sample
    from geotell.datasets.subsets import sample_dataset as sample_dataset
    from geotell.datasets.subsets import split_dataset as split_dataset
    from geotell.defences.custom import Defence as Defence
    from geotell.geo.point import Point as Point
    from geotell.geo.point import distance_km as distance_km
    from geotell.geo.point import geoscore as geoscore
    from geotell.masking.edits import parse_box as parse_box
    from geotell.masking.edits import read_box_file as read_box_file
    from geotell.media.picture import Picture as Picture
    from geotell.messages import Message as Message
    from geotell.models.locator import ModelChoice as ModelChoice
    from geotell.models.locator import Price as Price
    from geotell.models.registry import CustomLocator as CustomLocator
    from geotell.models.registry import MessageLocator as MessageLocator
    from geotell.protect.protecting import protect as protect
    from geotell.protect.protecting import protect_bytes as protect_bytes
    from geotell.protect.results import NoSubjectError as NoSubjectError
    from geotell.replies.reply import read_reply as read_reply
    from geotell.report.page import write_report as write_report
    from geotell.runs.export import export as export
    from geotell.runs.export import pack as pack
    from geotell.runs.importing.storing import import_replies as import_replies
    from geotell.runs.labelling import estimate_labelling as estimate_labelling
    from geotell.runs.labelling import label_cues as label_cues
    from geotell.runs.plan import Plan as Plan
    from geotell.runs.plan import load_plan as load_plan
    from geotell.runs.runner import RunResult as RunResult
    from geotell.runs.runner import estimate as estimate
    from geotell.runs.runner import run as run
    from geotell.runs.scoring import score as score
    from geotell.runs.store.managing import list_setups as list_setups
    from geotell.runs.store.managing import merge as merge
    from geotell.runs.store.managing import remove_setups as remove_setups
    from geotell.runs.store.managing import rename_setup as rename_setup
    from geotell.runs.store.reader import Run as Run
    from geotell.runs.store.writer import reparse as reparse
    from geotell.support.errors import GeotellError as GeotellError
    from geotell.support.errors import InputError as InputError
    from geotell.support.errors import PhotoError as PhotoError
    from geotell.training.examples import ExamplesPlan as ExamplesPlan
    from geotell.training.examples import write_examples as write_examples
    from geotell.training.head import HeadPlan as HeadPlan
    from geotell.training.head import train_head as train_head
    from geotell.training.plans import RlPlan as RlPlan
    from geotell.training.plans import SftPlan as SftPlan
    from geotell.training.rewards import distance_reward as distance_reward
    from geotell.training.rewards import form_reward as form_reward
    from geotell.training.tuning import estimate_training as estimate_training
    from geotell.training.tuning import train_rl as train_rl
    from geotell.training.tuning import train_sft as train_sft

# These libraries read their switches at import time, and would otherwise call home.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")

__version__ = "0.3.0"

if not TYPE_CHECKING:
    # The imports above are the one list of public names. Each is carried out when its name is
    # first used, so that `geotell --help` starts at once.
    _HOMES = {
        alias.name: node.module
        for node in ast.walk(ast.parse(__spec__.loader.get_source(__name__)))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("geotell.")
        for alias in node.names
    }
    __all__ = sorted(_HOMES)

    # Two functions share their names with packages. Python binds a package here when it is first
    # imported, so that is done now and undone, and the names stay the functions'.
    for _package in ("audit", "protect"):
        import_module(f"geotell.{_package}")
        del globals()[_package]

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'geotell' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
