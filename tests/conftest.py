import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import samples
from tf_meshcnn.teeth.data.generate import generate_arch

settings.register_profile(
    "quick", max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SURFACE_SCANS_DEBUG", raising=False)
        yield


@pytest.fixture(scope="session")
def data():
    if not Path(folder := os.environ.get("SURFACE_SCANS_DATA", "unset")).is_dir():
        pytest.skip("SURFACE_SCANS_DATA does not name the real data")
    return Path(folder)


@pytest.fixture(scope="session")
def arch():
    """A synthetic lower arch that lacks tooth 36, and its numbers."""
    return generate_arch(0.45, missing=(36,))


@pytest.fixture(scope="session")
def predictor():
    from tf_meshcnn.predictor import Predictor

    return Predictor()


@pytest.fixture(scope="session")
def teeth_demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("teeth")
    return out, samples.run_installed("meshcnn", "demo", f"--out={out}")


@pytest.fixture(scope="session")
def skin_demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("skin")
    return out, samples.run_installed("skin3d", "demo", f"--out={out}")


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*quiet, "--enable-unsafe-swiftshader"])
