"""The API: each route with the least role that may use it, what it answers and how it refuses.

Dispatch, access and /api/openapi.json are all read from this table.
"""

from qoqivm.daemon import answers as a
from qoqivm.daemon.console import sessions
from qoqivm.daemon.handlers import admin, events, instances, metrics, programs
from qoqivm.daemon.route import Route
from qoqivm.daemon.tokens import Role

ANYONE, APP, OPERATOR, ADMIN = Role
_ONE = "/api/instances/{id}"

# fmt: off
ROUTES = [
    Route("POST /api/instances", APP, instances.start,
          {201: a.Started, 200: a.Started}, 404, 409, 429),
    Route("POST /api/instances/batch", APP, instances.start_many, {200: a.Outcomes}),
    Route(f"GET {_ONE}/result", APP, instances.result, {200: a.Instance, 202: a.Instance}),
    Route(f"POST {_ONE}/inboxes/{{inbox}}", APP, instances.send, {200: a.Sent}, 409, 429),
    Route(f"POST {_ONE}/inboxes/{{inbox}}/ask", APP, instances.ask,
          {200: a.Reply, 202: a.NoReplyYet}, 409, 429),
    Route("POST /api/select", APP, instances.select, {200: a.First, 202: a.Error}, 404),
    Route("POST /api/join", APP, instances.join, {200: a.Nothing, 202: a.Error}, 404),
    Route("GET /api/flows", APP, programs.flows, {200: a.Flows}),
    Route("GET /api/whoami", APP, admin.whoami, {200: a.Caller}),
    Route("GET /api/openapi.json", APP, admin.openapi, {200: a.Object}),

    Route("GET /api/instances", OPERATOR, instances.ls, {200: a.Page}),
    Route(f"GET {_ONE}", OPERATOR, instances.show, {200: a.Details}),
    Route(f"GET {_ONE}/history", OPERATOR, instances.history, {200: a.History}),
    Route(f"POST {_ONE}/cancel", OPERATOR, instances.cancel, {202: a.Instance}, 409),
    Route(f"POST {_ONE}/resume", OPERATOR, instances.resume, {202: a.Instance}, 409),
    Route(f"POST {_ONE}/answer", OPERATOR, instances.answer, {202: a.Instance}, 409),
    Route(f"POST {_ONE}/end", OPERATOR, instances.end, {202: a.Instance}, 409),
    Route("GET /api/versions", OPERATOR, programs.versions, {200: a.Versions}),
    Route("GET /api/versions/{version}", OPERATOR, programs.sources, {200: a.Sources}),
    Route("GET /api/versions/{version}/types", OPERATOR, programs.types, {200: a.Types}),
    Route("GET /api/versions/{version}/bytecode", OPERATOR, programs.bytecode,
          {200: "application/octet-stream"}),
    Route("GET /api/schedules", OPERATOR, programs.schedules, {200: a.Schedules}),
    Route("POST /api/schedules", OPERATOR, programs.add_schedule, {200: a.Schedule}, 404),
    Route("POST /api/schedules/{id}/pause", OPERATOR, programs.pause_schedule, {200: a.Schedule}),
    Route("POST /api/schedules/{id}/resume", OPERATOR, programs.resume_schedule,
          {200: a.Schedule}),
    Route("DELETE /api/schedules/{id}", OPERATOR, programs.remove_schedule, {200: a.Nothing}),
    Route("GET /api/counts", OPERATOR, admin.counts, {200: a.Counts}),
    Route("GET /api/activity", OPERATOR, admin.activity, {200: a.Activity}),
    Route("GET /api/health", OPERATOR, admin.health, {200: a.Health}),
    Route("GET /api/events", OPERATOR, events.events, {200: "text/event-stream"}),
    Route("POST /api/links", OPERATOR, sessions.make_link, {201: a.Link}),
    Route("DELETE /api/session", OPERATOR, sessions.sign_out, {200: a.Nothing}),

    Route("POST /api/deploy", ADMIN, programs.deploy, {200: a.Report, 422: a.NotCompiled}),
    Route("GET /api/tokens", ADMIN, admin.tokens, {200: a.Tokens}),
    Route("POST /api/tokens", ADMIN, admin.add_token, {201: a.MadeToken}, 409),
    Route("DELETE /api/tokens/{name}", ADMIN, admin.remove_token, {200: a.Nothing}, 409),

    Route("POST /api/attempts", ANYONE, instances.answer_attempt, {200: a.Nothing}, 410, 422),
    Route("POST /api/session", ANYONE, sessions.sign_in, {200: a.Session}, 401),
    Route("GET /metrics", ANYONE, metrics.metrics, {200: "text/plain"}),
    Route("GET /healthz", ANYONE, admin.healthz, {200: a.Object}),
]
# fmt: on
