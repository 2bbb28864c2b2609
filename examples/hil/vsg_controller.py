"""A virtual synchronous generator that closes the loop over UDP. It needs only Python.

    gridtwin hil vsg.yaml                       # prints the address that it listens on
    python vsg_controller.py 127.0.0.1:PORT

Phasors are in per unit of the rating, in the virtual rotor's frame.
"""

import argparse
import cmath
import math
import socket
import struct

MAGIC = b"GTW1"
MEASUREMENTS = struct.Struct("<4sId8d")  # magic, sequence, time; va vb vc ia ib ic p q
COMMANDS = struct.Struct("<4sId3d")  # the same header; the three legs' references

RATING_VA, RATED_V, HALF_DC_V, OMEGA, DT = 120e3, 400.0, 400.0, math.tau * 50, 100e-6
INERTIA_S, DROOP, Q_DROOP, CURRENT_LIMIT, Z_VIRTUAL = 1.0, 0.01, 0.05, 1.2, 0.15 + 0.3j
X_STEP = 0.1 / OMEGA / DT  # the voltage that changes the filter's current by 1 pu in one period
Z_FILTER = 0.005 + X_STEP * (1 - cmath.exp(-1j * OMEGA * DT))
STIFFNESS = OMEGA * Z_VIRTUAL.imag / abs(Z_VIRTUAL) ** 2  # of the swing, on a stiff grid
LEAD_S = math.sqrt(2 * INERTIA_S / STIFFNESS) + 0.065 * (OMEGA / Z_VIRTUAL.imag / STIFFNESS - 1)
TURN = cmath.exp(1j * math.tau / 3)
SCALE = math.sqrt(2 / 3)


def space_vector(a, b, c):
    return SCALE * (a + TURN * b + TURN.conjugate() * c)


def limited(current):
    size = abs(current)
    return current * CURRENT_LIMIT / size if size > CURRENT_LIMIT else current


def clipped(value, least, most):
    return least if value < least else most if value > most else value


class Vsg:
    def __init__(self, v, i, power):
        """Take over without a bump: hold the first sample's power and voltage."""
        emf = v + Z_VIRTUAL * i
        self.emf, self.rotor = abs(emf), emf / abs(emf)
        self.v_slow, self.i_virtual = v / self.rotor, i / self.rotor
        self.set_power, self.set_v = power, abs(v)
        self.speed, self.integral, self.excess = 0.0, 0j, 0.0
        self.q_slow, self.slip, self.slow_lead = (v * i.conjugate()).imag, 0.0, 0.0

    def step(self, v, i, power):
        v, i = v / self.rotor, i / self.rotor
        self.v_slow += DT / 0.01 * (v - self.v_slow)
        push = self.track(self.swing(v, power), v, i)
        self.rotor *= cmath.exp(1j * OMEGA * DT * (1 + self.speed + self.slip))
        reference = (v + Z_FILTER * i + push) * self.rotor * (SCALE * RATED_V / HALF_DC_V)
        return reference.real, (reference / TURN).real, (reference * TURN).real

    def swing(self, v, power):
        """Move the virtual machine on, and return the current that it wants."""
        across, gain = self.emf - v, OMEGA * DT / Z_VIRTUAL.imag
        self.i_virtual = (self.i_virtual + gain * across) / (1 + gain * Z_VIRTUAL)
        wanted = limited(self.i_virtual)
        withheld = self.i_virtual - wanted
        surplus = self.set_power - power - v * withheld.conjugate()
        error = self.set_v - abs(self.v_slow) + Q_DROOP * surplus.imag
        if not (withheld and error * across.real > 0):
            self.emf = clipped(self.emf + DT * 40 * error, 0.3, 1.7)
        surplus = surplus.real - self.speed / DROOP - self.limit_droop()
        # While the droop is limited it gives no damping, so the EMF leads the rotor instead.
        lead = LEAD_S * surplus / (2 * INERTIA_S) if self.excess else 0.0
        self.slow_lead += DT * 1.5 * (lead - self.slow_lead)
        self.slip += DT * 100 * (lead - self.slow_lead - self.slip)
        self.speed += DT * DROOP / (2 * INERTIA_S * DROOP + DT) * surplus
        return wanted

    def limit_droop(self):
        """Return how much more power the droop asks for than the current limit leaves."""
        self.q_slow += DT * 100 * ((self.v_slow * self.i_virtual.conjugate()).imag - self.q_slow)
        apparent = CURRENT_LIMIT * abs(self.v_slow)
        most = math.sqrt(max(apparent**2 - self.q_slow**2, apparent**2 / 4))
        if abs(self.v_slow) > 0.8:
            demand = self.set_power.real - self.speed / DROOP
            self.excess = demand - clipped(demand, -most, most)
        return self.excess

    def track(self, wanted, v, i):
        """Return the voltage across the filter that brings the current there."""
        push = DT * 4000 * X_STEP * (wanted - i)
        total = self.integral + DT * 200 * push
        self.integral = complex(clipped(total.real, -0.25, 0.25), clipped(total.imag, -0.25, 0.25))
        push += self.integral + 0.3 * (self.v_slow - v)
        return X_STEP * (limited(i + push / X_STEP) - i)


def control(link):
    """Answer each sample, until none has come for two seconds. Return how many there were."""
    vsg, answer, newest, count = None, b"", -1, 0
    link.settimeout(0.1)
    while True:
        try:
            packet = link.recv(2048)
        except (TimeoutError, ConnectionError):
            if vsg:
                return count
            link.send(b"")  # tells the twin where to send
            continue
        if len(packet) != MEASUREMENTS.size or not packet.startswith(MAGIC):
            continue
        _, sequence, time_s, va, vb, vc, ia, ib, ic, p_w, q_var = MEASUREMENTS.unpack(packet)
        if sequence > newest:
            v, power = space_vector(va, vb, vc) / RATED_V, complex(p_w, q_var) / RATING_VA
            i = space_vector(ia, ib, ic) * (RATED_V / RATING_VA)
            if not vsg:
                vsg = Vsg(v, i, power)
                link.settimeout(2)
            else:
                vsg.rotor *= cmath.exp(1j * OMEGA * DT * (sequence - newest - 1))  # samples lost
            answer = COMMANDS.pack(MAGIC, sequence, time_s, *vsg.step(v, i, power))
            newest, count = sequence, count + 1
        link.send(answer)  # a repeated sample means that the answer was lost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("twin", help="the twin's address:port")
    host, _, port = parser.parse_args().twin.rpartition(":")
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.connect((host or "127.0.0.1", int(port)))
        print(f"Answered {control(link)} samples.")
