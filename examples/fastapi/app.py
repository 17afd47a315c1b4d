"""A FastAPI application with the engine inside it, and no daemon beside it."""

import os
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse

import qoqivm


@dataclass
class Person:
    email: str
    name: str


@dataclass
class Guess:
    code: str


accounts = qoqivm.Queue("accounts", concurrency=8)


@accounts.step
def mail_code(person: Person, code: str) -> None:
    """Stands in for a mail provider: like one, it keeps one mail for each key."""
    mail = Path("outbox", qoqivm.current_step().key)
    mail.parent.mkdir(exist_ok=True)
    mail.write_text(f"To: {person.email}\n\n{person.name}, your code is {code}\n", "utf-8")


@accounts.step
async def open_account(person: Person) -> str:
    return f"account-{qoqivm.current_step().key[:8]}"


engine = qoqivm.Engine(os.environ.get("STORE", "flows.db"), queues=[accounts])


@asynccontextmanager
async def lifespan(_: FastAPI) -> AsyncGenerator[None]:
    async with engine:
        await engine.deploy(Path(__file__).with_name("signup.qi"))
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(qoqivm.Error)
async def refuse(_: Request, error: qoqivm.Error) -> JSONResponse:
    return JSONResponse({"error": error.code, "message": str(error)}, error.status)


@app.put("/signups/{id}", status_code=202)
async def sign_up(id: str, person: Person) -> None:
    """Safe to repeat, since the id names the instance."""
    await engine.start("Signup", f"signup:{id}", {"person": person})


@app.post("/signups/{id}/code")
async def confirm(id: str, guess: Guess) -> dict[str, bool]:
    return {"right": await engine.ask(f"signup:{id}", "guesses", guess.code, timeout=10)}


@app.get("/signups/{id}")
async def outcome(id: str) -> JSONResponse:
    """Answers 202 while the code has not come back."""
    match await engine.result(f"signup:{id}", timeout=1):
        case qoqivm.Ok(account):
            return JSONResponse({"account": account})
        case refusal:
            return JSONResponse({"refused": refusal.reason}, 410)
