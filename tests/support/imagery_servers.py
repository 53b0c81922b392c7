"""Loopback stand-ins for Panoramax, Mapillary and Street View, with their documented faults."""

import base64
import hmac
import json
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from urllib.parse import parse_qsl, urlsplit

from PIL import Image

from geotell.geo.point import Point, distance_km

TOKEN = "MLY|1|dummy"
KEY = "dummy-google-key"
SECRET = "bm90LWEtcmVhbC1zZWNyZXQhISE="
COMPASS_COLOURS = {0: (220, 20, 20), 90: (20, 200, 20), 180: (20, 20, 220), 270: (220, 220, 20)}


def jpeg(image, **options):
    buffer = BytesIO()
    image.save(buffer, "JPEG", **options)
    return buffer.getvalue()


def scenery(seed, size=(320, 240)):
    """A picture that looks like no other seed's."""
    blocks = Image.frombytes("RGB", (16, 12), random.Random(seed).randbytes(16 * 12 * 3))
    return blocks.resize(size, Image.Resampling.BICUBIC)


def compass_panorama(centre_heading):
    """Each quarter of the horizon has its colour in `COMPASS_COLOURS`."""
    row = Image.new("RGB", (360, 1))
    for x in range(360):
        row.putpixel((x, 0), COMPASS_COLOURS[(x - 180 + centre_heading + 45) % 360 // 90 * 90])
    return row.resize((360, 180))


@dataclass
class Shot:
    id: str
    lat: float
    lon: float
    is_panorama: bool = True
    heading: int = 130
    sequence: str = "drive-1"
    author: str = "camera-1"
    image: bytes | None = None
    has_image: bool = True
    pose: dict = field(default_factory=dict)

    def file(self):
        if self.image is not None:
            return self.image
        picture = compass_panorama(self.heading) if self.is_panorama else scenery(self.id)
        return jpeg(picture, comment=f"secret {self.lat} {self.lon}")


@dataclass
class Request:
    path: str
    query: dict
    headers: dict
    raw: str


@dataclass
class Reply:
    status: int
    body: object
    headers: dict = field(default_factory=dict)
    seconds_a_byte: float = 0


class Service:
    """`fault(request)` may return a Reply to send in place of the usual one."""

    def __init__(self, shots=()):
        self.shots = list(shots)
        self.requests = []
        self.fault = lambda request: None
        service = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                request = Request(url.path, dict(parse_qsl(url.query)), self.headers, self.path)
                service.requests.append(request)
                reply = service.fault(request) or service.route(request)
                body = (
                    reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
                )
                self.send_response(reply.status)
                for name, value in {"Content-Length": len(body), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                step = 1 if reply.seconds_a_byte else len(body) or 1
                with suppress(ConnectionError):
                    for start in range(0, len(body), step):
                        self.wfile.write(body[start : start + step])
                        time.sleep(reply.seconds_a_byte)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def fail_first(self, *replies):
        waiting = list(replies)
        self.fault = lambda request: waiting.pop(0) if waiting else None

    def route(self, request):
        if request.path.startswith("/cdn/"):
            shot = self.shot(request.path.removeprefix("/cdn/"))
            return Reply(200, shot.file()) if shot and shot.has_image else Reply(404, b"Not found")
        return self.answer(request)

    def shot(self, id_):
        return next((shot for shot in self.shots if shot.id == id_), None)

    def within(self, bbox):
        west, south, east, north = map(float, bbox.split(","))
        assert -180 <= west <= east <= 180
        return [s for s in self.shots if west <= s.lon <= east and south <= s.lat <= north]


class Panoramax(Service):
    is_catalogue = True

    def answer(self, request):
        query = request.query
        if request.path != "/search":
            return Reply(404, {"message": "Not found", "status_code": 404})
        if "filter" in query and not self.is_catalogue:
            return Reply(400, {"message": "Unsupported filter parameter", "status_code": 400})
        if "ids" in query:
            shots = [shot for shot in self.shots if shot.id == query["ids"]]
        else:
            shots = [
                s for s in self.within(query["bbox"]) if s.is_panorama or "filter" not in query
            ]
        features = [self.feature(shot) for shot in shots[: int(query.get("limit", 10))]]
        return Reply(200, {"type": "FeatureCollection", "features": features, "links": []})

    def feature(self, shot):
        return {
            "id": shot.id,
            "collection": shot.sequence,
            "geometry": {"type": "Point", "coordinates": [shot.lon, shot.lat]},
            "assets": {size: {"href": f"{self.url}/cdn/{shot.id}"} for size in ("hd", "sd")},
            "providers": [{"name": shot.author}],
            "properties": {
                "datetime": "2024-05-06T07:08:09+00:00",
                "view:azimuth": shot.heading,
                "license": "etalab-2.0",
                **{f"pers:{name}": degrees for name, degrees in shot.pose.items()},
                "pers:interior_orientation": {"field_of_view": 360} if shot.is_panorama else {},
            },
            "links": [{"rel": "self", "href": f"{self.url}/items/{shot.id}"}],
        }


def graph_error(status, code, message, **more):
    return Reply(status, {"error": {"message": message, "code": code, "fbtrace_id": "x", **more}})


class Mapillary(Service):
    widest_box = 0.1
    """In degrees of latitude. Lower it to make the area dense."""

    def answer(self, request):
        query = request.query
        if request.headers.get("Authorization") != f"OAuth {TOKEN}":
            message = f"Invalid OAuth access token {request.headers.get('Authorization')}"
            return graph_error(500, 190, message, type="MLYApiException")
        if request.path != "/images":
            if shot := self.shot(request.path[1:]):
                return Reply(200, self.entity(shot, query["fields"]))
            return graph_error(400, 100, "Object with ID does not exist", error_subcode=33)
        west, south, east, north = map(float, query["bbox"].split(","))
        if (east - west) * (north - south) >= 0.01:
            return graph_error(500, 1, "Bounding box area is too large")
        if north - south > self.widest_box:
            return graph_error(500, 1, "Please reduce the amount of data you're asking for")
        shots = [s for s in self.within(query["bbox"]) if s.is_panorama or "is_pano" not in query]
        page = shots[: int(query["limit"])]
        return Reply(200, {"data": [self.entity(shot, query["fields"]) for shot in page]})

    def entity(self, shot, fields):
        known = {
            "sequence": shot.sequence,
            "geometry": {"type": "Point", "coordinates": [shot.lon, shot.lat]},
            "compass_angle": shot.heading,
            "captured_at": 1714979289000,
            "is_pano": shot.is_panorama,
            "creator": {"username": shot.author},
            "thumb_original_url": f"{self.url}/cdn/{shot.id}",
        }
        return {"id": shot.id} | {name: known[name] for name in fields.split(",") if name in known}


class Google(Service):
    """Insists on a signature, and sends the grey picture even when asked for an error code."""

    def answer(self, request):
        query = request.query
        signed, _, signature = request.raw.rpartition("&signature=")
        digest = hmac.digest(base64.urlsafe_b64decode(SECRET), signed.encode(), "sha1")
        allowed = query["key"] == KEY and signature == base64.urlsafe_b64encode(digest).decode()
        if request.path == "/maps/api/streetview/metadata":
            denial = {"status": "REQUEST_DENIED", "error_message": f"Bad key {query['key']}"}
            return Reply(200, self.metadata(query) if allowed else denial)
        if not allowed:
            return Reply(403, b"The server rejected your request.")
        shot = self.shot(query["pano"])
        view = Image.new("RGB", (640, 640), (228, 227, 223))
        view.paste((90, 90, 90), (200, 314, 440, 326))
        if shot and shot.has_image:
            view.paste(COMPASS_COLOURS[int(query["heading"])], (0, 0, 640, 640))
        return Reply(200, jpeg(view))

    def metadata(self, query):
        shot = self.shot(query.get("pano"))
        if "location" in query:
            point = Point(*map(float, query["location"].split(",")))
            metres = {s.id: distance_km(point, Point(s.lat, s.lon)) * 1000 for s in self.shots}
            near = [id_ for id_ in metres if metres[id_] <= int(query.get("radius", 50))]
            shot = self.shot(min(near, key=metres.get, default=None))
        if shot is None:
            return {"status": "ZERO_RESULTS"}
        location = {"lat": shot.lat, "lng": shot.lon}
        credit = {"date": "2024-05", "copyright": shot.author}
        return {"status": "OK", "pano_id": shot.id, "location": location, **credit}
