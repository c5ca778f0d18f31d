"""A build backend that needs no download. It packs `src`, and writes beside its sources as setuptools does."""

from __future__ import annotations

import pathlib
import zipfile


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    pathlib.Path("shop.egg-info").mkdir(exist_ok=True)
    files = {str(path.relative_to("src")): path.read_text() for path in pathlib.Path("src").rglob("*.py")}
    for source in pathlib.Path().glob("*.source"):
        files[f"shop/{source.stem}.py"] = source.read_text()
    files["shop-1.dist-info/METADATA"] = "Metadata-Version: 2.1\nName: shop\nVersion: 1\n"
    files["shop-1.dist-info/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    files["shop-1.dist-info/entry_points.txt"] = "[console_scripts]\nshop = shop.cli:main\n"
    files["shop-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in [*files, "shop-1.dist-info/RECORD"])
    with zipfile.ZipFile(f"{wheel_directory}/shop-1-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "shop-1-py3-none-any.whl"


build_editable = build_wheel
