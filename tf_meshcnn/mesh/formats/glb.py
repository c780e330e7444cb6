"""Binary glTF 2.0. Parts are joined in the scene's frame."""

import base64
import json
import struct
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from tf_meshcnn.app.errors import InputError
from tf_meshcnn.mesh.core import Mesh, join
from tf_meshcnn.mesh.scan import Material, Scan, check_count

COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
TRIANGLES = 4
HARMLESS_EXTENSIONS = {"KHR_materials_unlit", "KHR_mesh_quantization"}


class _Document:
    """A GLB's JSON and binary chunks. Images stay encoded, so their size can be checked before they are decoded."""

    def __init__(self, path: Path) -> None:
        data = memoryview(path.read_bytes())
        magic, _, length, text_length = struct.unpack_from("<4sIII", data)
        if magic != b"glTF":
            raise InputError("the file does not begin with a GLB header")
        if length > len(data):
            raise InputError("the file is shorter than its header claims; it is cut short")
        self.folder, self.binary = path.parent, data[28 + text_length :]
        self.tree = json.loads(bytes(data[20 : 20 + text_length]))
        if needed := set(self.tree.get("extensionsRequired", [])) - HARMLESS_EXTENSIONS:
            raise InputError(f"it needs the glTF extension {min(needed)}; export it again without that")

    def view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        return self.binary[view.get("byteOffset", 0) :][: view["byteLength"]]

    def array(self, index: int) -> np.ndarray:
        accessor = self.tree["accessors"][index]
        if "sparse" in accessor:
            raise InputError("sparse glTF accessors are not supported")
        kind, width = np.dtype(COMPONENTS[accessor["componentType"]]), WIDTHS[accessor["type"]]
        view = self.view(accessor["bufferView"])
        check_count(accessor["count"], "vertices", room=len(view))
        strides = (
            self.tree["bufferViews"][accessor["bufferView"]].get("byteStride", width * kind.itemsize),
            kind.itemsize,
        )
        values: np.ndarray = np.ndarray((accessor["count"], width), kind, view, accessor.get("byteOffset", 0), strides)
        return values / np.iinfo(kind).max if accessor.get("normalized") else values

    def colour_map(self, material: int | None) -> dict[str, Any]:
        entry = {} if material is None else self.tree["materials"][material]
        return entry.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})

    def image(self, material: int) -> Path | bytes | None:
        if not (texture := self.colour_map(material)):
            return None
        image = self.tree["images"][self.tree["textures"][texture["index"]]["source"]]
        if "bufferView" in image:
            return bytes(self.view(image["bufferView"]))
        uri = image["uri"]
        return base64.b64decode(uri.partition(",")[2]) if uri.startswith("data:") else self.folder / unquote(uri)

    def primitives(self) -> list[tuple[dict[str, Any], np.ndarray]]:
        """Each triangle primitive of the scene, with its 4 x 4 placement."""
        if "scenes" not in self.tree:
            return [(part, np.eye(4)) for mesh in self.tree.get("meshes", []) for part in mesh["primitives"]]
        found, seen = [], set()
        stack = [(node, np.eye(4)) for node in self.tree["scenes"][self.tree.get("scene", 0)]["nodes"][::-1]]
        while stack:
            index, parent = stack.pop()
            if index in seen:
                raise InputError("a node of the scene has two parents")
            seen.add(index)
            node = self.tree["nodes"][index]
            placement = parent @ _placement(node)
            parts = self.tree["meshes"][node["mesh"]]["primitives"] if "mesh" in node else []
            found += [(part, placement) for part in parts if part.get("mode", TRIANGLES) == TRIANGLES]
            stack += [(child, placement) for child in node.get("children", [])[::-1]]
        return found


def _placement(node: dict[str, Any]) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", [1, 1, 1])
    matrix[:3, 3] = node.get("translation", [0, 0, 0])
    return matrix


def read(path: Path) -> Scan:
    document = _Document(path)
    materials = [Material(str(k), document.image(k)) for k in range(len(document.tree.get("materials", [])))]
    meshes, uvs, colours, owners = [], [], [], []
    for part, placement in document.primitives():
        attributes = part["attributes"]
        vertices = document.array(attributes["POSITION"]) @ placement[:3, :3].T + placement[:3, 3]
        corners = document.array(part["indices"]) if "indices" in part else np.arange(len(vertices))
        faces = corners.astype(np.int64).reshape(-1, 3)
        if faces.max() >= len(vertices):
            raise InputError("a face uses a vertex that the file does not have")
        meshes.append(Mesh(vertices, faces))
        check_count(sum(len(mesh.faces) for mesh in meshes), "faces")
        uv_set = f"TEXCOORD_{document.colour_map(part.get('material')).get('texCoord', 0)}"
        uv = document.array(attributes[uv_set]) if uv_set in attributes else np.full((len(vertices), 2), np.nan)
        uvs.append(uv[faces].astype(float))
        owners.append(np.full(len(faces), part.get("material", len(materials))))
        if "COLOR_0" in attributes:  # scanners and mesh editors store their sRGB values here unconverted
            colours.append(document.array(attributes["COLOR_0"])[:, :3])
    if not meshes:
        raise InputError("the file has no triangles")
    uv = np.vstack(uvs)
    return Scan(
        join(meshes),
        colours=np.vstack(colours) if len(colours) == len(meshes) else None,
        uv=None if np.isnan(uv).all() else uv,
        face_materials=np.concatenate(owners),
        materials=(*materials, Material("", None)),
    )
