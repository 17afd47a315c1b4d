"""Runs programs that use the library on a bare machine, whose limits and host a test chooses."""

import math
import random
import time

import qoqivm
from qoqivm.stdlib import find_native
from qoqivm.vm.limits import Limits
from qoqivm.vm.machine import Image, Machine


class Recorder:
    def __init__(self):
        self.random_bytes = random.Random(1).randbytes
        self.written = []
        self.logged = []

    def now_ms(self):
        return time.time_ns() // 1_000_000

    def write(self, text):
        self.written.append(text)

    def log(self, level, message, fields):
        self.logged.append((level, message, fields))


def machine_for(source, limits=None, translate=None):
    program = qoqivm.compile(source).bytecode
    return Machine(Image(program, find_native, limits or Limits(), translate), Recorder())


def call(machine, name, *arguments, give_up_s=math.inf):
    """What the function returns. Raises its Failure."""
    program = machine.image.program
    machine.give_up_s = give_up_s
    return machine.call(program.functions[program.exports[name]], arguments)
