"""The batch APIs of OpenAI, Anthropic and Gemini on the loopback server."""

import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from tests.support.model_servers import ModelServer
from tests.support.model_wires import Drop, Fail, Raw, Request, Say, error_response, reply_body

_RPC_CODES = {400: 3, 403: 7, 404: 5, 429: 8, 500: 13}


@dataclass
class BatchJob:
    id: str
    requests: dict
    """Each `Request` by its id."""
    size: int
    model: str = ""
    input_file: str = ""
    created: float = field(default_factory=time.time)
    actions: dict | None = None
    """Set when the job ends."""
    over_limit: bool = False


class BatchServer(ModelServer):
    """The script answers each request of a job. `Drop` leaves that request out of the results."""

    def __init__(self, script=None, **options):
        super().__init__(script, **options)
        self.jobs = []
        self.running = False
        """While true, no job ends."""
        self.most_enqueued = 50_000
        """OpenAI fails a job that would put more requests than this in its queue."""
        self.intercept = lambda request, handle: handle()
        """Wraps every call, and may return a `Fail` or `Drop` in place of its response."""
        self._files = {}

    @property
    def uploads_kept(self):
        return [name for name, content in self._files.items() if content]

    @property
    def asked(self):
        ran = [job for job in self.jobs if not job.over_limit]
        return [request for job in ran for request in job.requests.values()]

    def respond(self, request):
        path = request.path.partition("?")[0]
        wire = "gemini" if "v1beta" in path else "anthropic" if "messages" in path else "responses"
        self.requests.append(request)
        if self.key and request.key != self.key and "upload-to" not in path:
            return error_response(wire, Fail(401)), False
        for pattern, handler in self._routes():
            if match := re.fullmatch(pattern, f"{request.method} {path}"):
                handle = lambda: handler(request, *match.groups())  # noqa: B023, E731
                response = self.intercept(request, handle)
                break
        else:
            response = Fail(404, f"No such path: {path}")
        if isinstance(response, Fail):
            response = error_response(wire, response)
        return response if isinstance(response, Raw | Drop) else Raw(response), False

    def _routes(self):
        def status(describe):
            return lambda _, id_: describe(self._polled(id_)) if self._job(id_) else Fail(404)

        def listing(key, describe, prefix):
            def page(_):
                jobs = [job for job in reversed(self.jobs) if job.id.startswith(prefix)]
                return {key: [describe(job) for job in jobs], "has_more": False}

            return page

        return {
            r"POST /v1/files": self._openai_upload,
            r"POST /v1/batches": self._openai_create,
            r"GET /v1/batches": listing("data", self._openai_job, "openai"),
            r"GET /v1/batches/(\w+)": status(self._openai_job),
            r"GET /v1/files/(\w+)-(output|errors)/content": self._openai_results,
            r"POST /v1/messages/batches": self._anthropic_create,
            r"GET /v1/messages/batches": listing("data", self._anthropic_job, "anthropic"),
            r"GET /v1/messages/batches/(\w+)": status(self._anthropic_job),
            r"GET /v1/messages/batches/(\w+)/results": self._anthropic_results,
            r"POST /upload/v1beta/files": self._gemini_begin_upload,
            r"POST /upload-to/v1beta/(\w+)": self._gemini_upload,
            r"POST /v1beta/models/(.+):batchGenerateContent": self._gemini_create,
            r"GET /v1beta/batches": listing("operations", self._gemini_job, "gemini"),
            r"GET /v1beta/batches/(\w+)": status(self._gemini_job),
            r"GET (?:/download)?/v1beta/files/(\w+):download": self._gemini_results,
            r"DELETE /v1(?:beta)?/files/(\w+)": self._delete,
        }.items()

    def _job(self, job_id):
        return next((job for job in self.jobs if job.id == job_id), None)

    def _polled(self, job_id):
        job = self._job(job_id)
        if job.actions is None and not (self.running or job.over_limit):
            # Backwards, so that matching by order would be caught.
            job.actions = {id_: self.action_for(r) for id_, r in reversed(job.requests.items())}
        return job

    def _create(self, service, request, path, bodies, size, **fields):
        requests = {
            id_: Request("POST", path, request.headers, json.dumps(body).encode())
            for id_, body in bodies
        }
        assert len(requests) == len(bodies), "request ids must be unique"
        self.jobs.append(BatchJob(f"{service}{len(self.jobs)}", requests, size, **fields))
        return self.jobs[-1]

    def _results(self, job_id):
        job = self._job(job_id)
        for id_, action in job.actions.items():
            request = job.requests[id_]
            if isinstance(action, Say):
                yield id_, Raw(reply_body(request, action))
            elif isinstance(action, Fail):
                yield id_, error_response(request.wire, action)

    def _delete(self, _, name):
        self._files[name] = b""
        return {"id": name, "object": "file", "deleted": True}

    def _openai_upload(self, request):
        assert b'name="purpose"\r\n\r\nbatch' in request.raw
        name = f"file{len(self._files)}"
        self._files[name] = re.search(rb"\r\n\r\n(\{.*\})\s*\r\n--", request.raw, re.DOTALL)[1]
        return {"id": name, "object": "file", "purpose": "batch"}

    def _openai_create(self, request):
        assert request.body["completion_window"] == "24h"
        name, path = request.body["input_file_id"], request.body["endpoint"]
        lines = [json.loads(line) for line in self._files[name].splitlines()]
        assert all((line["method"], line["url"]) == ("POST", path) for line in lines)
        bodies = [(line["custom_id"], line["body"]) for line in lines]
        size = len(self._files[name])
        job = self._create("openai", request, path, bodies, size, input_file=name)
        accepted = self._openai_job(job)
        waiting = [one for one in self.jobs if one.actions is None and not one.over_limit]
        job.over_limit = sum(len(one.requests) for one in waiting) > self.most_enqueued
        return accepted

    def _openai_job(self, job):
        ended = job.actions is not None
        described = {
            "id": job.id,
            "object": "batch",
            "created_at": int(job.created),
            "input_file_id": job.input_file,
            "status": "completed" if ended else "in_progress",
            "output_file_id": f"{job.id}-output" if ended else None,
            "error_file_id": f"{job.id}-errors" if ended else None,
            "request_counts": {"total": len(job.requests), "completed": 0, "failed": 0},
        }
        if job.over_limit:
            error = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached."}
            described |= {"status": "failed", "errors": {"object": "list", "data": [error]}}
        return described

    def _openai_results(self, _, job_id, kind):
        return _lines(
            {"custom_id": id_, "response": {"status_code": result.status, "body": result.body}}
            for id_, result in self._results(job_id)
            if (result.status == 200) == (kind == "output")
        )

    def _anthropic_create(self, request):
        bodies = [(item["custom_id"], item["params"]) for item in request.body["requests"]]
        job = self._create("anthropic", request, "/v1/messages", bodies, len(request.raw))
        return self._anthropic_job(job)

    def _anthropic_job(self, job):
        ended = job.actions is not None
        counts = dict.fromkeys(["processing", "succeeded", "errored", "canceled", "expired"], 0)
        return {
            "id": job.id,
            "type": "message_batch",
            "created_at": _timestamp(job),
            "processing_status": "ended" if ended else "in_progress",
            "request_counts": counts | {"succeeded" if ended else "processing": len(job.requests)},
            "results_url": f"{self.url}/v1/messages/batches/{job.id}/results" if ended else None,
        }

    def _anthropic_results(self, _, job_id):
        def outcome(result):
            if result.status == 200:
                return {"type": "succeeded", "message": result.body}
            return {"type": "errored", "error": result.body}

        return _lines({"custom_id": id_, "result": outcome(r)} for id_, r in self._results(job_id))

    def _gemini_begin_upload(self, _):
        name = f"file{len(self._files)}"
        self._files[name] = b""
        return Raw({}, headers={"x-goog-upload-url": f"{self.url}/upload-to/v1beta/{name}"})

    def _gemini_upload(self, request, name):
        self._files[name] += request.raw
        state = "final" if "finalize" in request.headers["x-goog-upload-command"] else "active"
        return Raw({"file": {"name": f"files/{name}"}}, headers={"x-goog-upload-status": state})

    def _gemini_create(self, request, model):
        name = request.body["batch"]["inputConfig"]["fileName"].removeprefix("files/")
        lines = [json.loads(line) for line in self._files[name].splitlines()]
        bodies = [(line["key"], line["request"]) for line in lines]
        path = f"/v1beta/models/{model}:generateContent"
        job = self._create("gemini", request, path, bodies, len(self._files[name]), model=model)
        return self._gemini_job(job)

    def _gemini_job(self, job):
        metadata = {"model": f"models/{job.model}", "createTime": _timestamp(job)}
        if job.actions is None:
            metadata["state"] = "BATCH_STATE_RUNNING"
        else:
            metadata["state"] = "BATCH_STATE_SUCCEEDED"
            metadata["output"] = {"responsesFile": f"files/{job.id}"}
        return {"name": f"batches/{job.id}", "metadata": metadata}

    def _gemini_results(self, _, job_id):
        def outcome(result):
            if result.status == 200:
                return {"response": result.body}
            message = result.body["error"]["message"]
            return {"error": {"code": _RPC_CODES[result.status], "message": message}}

        return _lines({"key": id_} | outcome(result) for id_, result in self._results(job_id))


def _lines(items):
    body = "".join(f"{json.dumps(item)}\n" for item in items).encode()
    return Raw(body, headers={"content-type": "application/binary"})


def _timestamp(job):
    return datetime.fromtimestamp(job.created, UTC).isoformat()
