"""Two viewers of the page. They take all that it sends, as a browser does, and draw nothing."""

import asyncio
import sys

import msgspec
import viser
from websockets import Subprotocol
from websockets.asyncio.client import connect

CAMERA = {"type": "ViewerCameraMessage", "wxyz": [1, 0, 0, 0], "position": [1, 1, 1], "fov": 1}
CAMERA |= {"near": 0.1, "far": 100, "image_height": 700, "image_width": 500}
CAMERA |= {"look_at": [0, 0, 0], "up_direction": [0, 0, 1]}


async def listen(address: str) -> None:
    protocols = [Subprotocol(f"viser-v{viser.__version__}")]
    async with connect(address, subprotocols=protocols, max_size=None, proxy=None) as link:
        if not address.endswith("/bar"):
            await link.send(msgspec.msgpack.encode(CAMERA))  # This makes it count as a viewer.
        async for _ in link:
            pass


async def main(address: str) -> None:
    await asyncio.gather(*(listen(address + path) for path in ("/", "/bar") * 2))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1].replace("http", "ws")))
