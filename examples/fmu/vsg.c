/* The equations of gridtwin's own `vsg`, with its default filter and virtual impedance. */
#include "vsg.h"

#include <math.h>

#define TAU 6.283185307179586
#define SCALE 0.816496580927726 /* sqrt(2/3) */
#define SINE_120 0.8660254037844386
#define R_VIRTUAL 0.15
#define X_VIRTUAL 0.3
#define Z_VIRTUAL (R_VIRTUAL + X_VIRTUAL * I)

static double squared(double complex z) { return creal(z) * creal(z) + cimag(z) * cimag(z); }

static double clipped(double x, double least, double most) {
    return x < least ? least : x > most ? most : x;
}

static double complex limited(double complex current, double limit) {
    double size = squared(current);
    return size > limit * limit ? current * (limit / sqrt(size)) : current;
}

static double complex space_vector(const double *abc, double gain) {
    return SCALE * gain * (abc[0] - 0.5 * (abc[1] + abc[2]) + SINE_120 * (abc[1] - abc[2]) * I);
}

static double complex voltage(const double *x) { return space_vector(x + VA, 1 / x[RATED_V]); }

static double complex current(const double *x) {
    return space_vector(x + IA, x[RATED_V] / x[RATING_VA]);
}

static double complex power(const double *x) { return (x[P] + x[Q] * I) * (1 / x[RATING_VA]); }

void vsg_set_defaults(Vsg *own) {
    double *x = own->x;
    x[RATING_VA] = 120e3, x[RATED_V] = 400, x[DC_V] = 800, x[F_HZ] = 50;
    x[INERTIA_S] = 1, x[DROOP_PU] = 0.01, x[Q_DROOP_PU] = 0.05, x[CURRENT_LIMIT_PU] = 1.2;
}

/* Take over without a bump: hold the first sample's power and voltage, or ramp up a dead bus. */
void vsg_start(Vsg *own) {
    double complex v = voltage(own->x), i = current(own->x), emf = v + Z_VIRTUAL * i;
    if (cabs(v) < 0.1) {
        own->rotor = own->emf = own->set_v = 1;
        return;
    }
    own->emf = cabs(emf), own->rotor = emf / own->emf, own->soft = 1;
    own->v_slow = v / own->rotor, own->i_virtual = i / own->rotor;
    own->set_power = power(own->x), own->set_v = cabs(v), own->q_slow = cimag(v * conj(i));
}

static void prepare(Vsg *own, double dt) {
    double angle = TAU * own->x[F_HZ] * dt;
    own->dt = dt, own->turn = cexp(angle * I);
    own->x_step = 0.1 / angle; /* the voltage that changes the filter's current by 1 pu in a step */
    own->z_filter = 0.005 + own->x_step * (1 - conj(own->turn));
    own->decay = 1 / (1 + angle / X_VIRTUAL * Z_VIRTUAL);
}

/* Return how much more power the droop asks for than the current limit leaves. */
static double limit_droop(Vsg *own, double v_pu) {
    double apparent = own->x[CURRENT_LIMIT_PU] * v_pu, squares = apparent * apparent;
    own->q_slow += own->dt * 100 * (cimag(own->v_slow * conj(own->i_virtual)) - own->q_slow);
    if (v_pu > 0.8) {
        double most = sqrt(fmax(squares - own->q_slow * own->q_slow, 0.25 * squares));
        double demand = creal(own->set_power) - own->speed / own->x[DROOP_PU];
        own->excess = demand - clipped(demand, -most, most);
    }
    return own->excess;
}

/* Where the droop damps the swing too little, the EMF leads the rotor while that speeds up. */
static void damp(Vsg *own, double surplus) {
    double omega = TAU * own->x[F_HZ], two_h = 2 * own->x[INERTIA_S];
    double stiffness = omega * (X_VIRTUAL / squared(Z_VIRTUAL));
    double needed = sqrt(stiffness * two_h) + 0.065 * (omega * (1 / X_VIRTUAL) - stiffness);
    double given = own->excess ? 0 : 1 / own->x[DROOP_PU];
    double lead = needed > given ? (needed - given) * surplus / (stiffness * two_h) : 0;
    own->slow_lead += own->dt * 1.5 * (lead - own->slow_lead);
    own->slip += own->dt * 100 * (lead - own->slow_lead - own->slip);
    if (fabs(own->slip) + fabs(own->slow_lead) < 1e-14) own->slip = own->slow_lead = 0;
}

/* Move the virtual machine on, and return the current that it wants. */
static double complex swing(Vsg *own, double complex v) {
    const double *x = own->x, dt = own->dt, v_pu = sqrt(squared(own->v_slow));
    own->soft = fmin(own->soft + 5 * dt, 1);
    double complex across = own->emf * own->soft - v;
    own->i_virtual = (own->i_virtual + TAU / X_VIRTUAL * x[F_HZ] * dt * across) * own->decay;
    double complex wanted = limited(own->i_virtual, x[CURRENT_LIMIT_PU]);
    double complex withheld = own->i_virtual - wanted;
    double complex surplus = own->set_power - power(x) - v * conj(withheld);
    double error = own->set_v - v_pu + x[Q_DROOP_PU] * cimag(surplus);
    int winds_up = (withheld != 0 && error * creal(across) > 0) || (own->soft < 1 && error > 0);
    if (!winds_up) own->emf = clipped(own->emf + dt * 40 * error, 0.3, 1.7);
    double torque = creal(surplus) - own->speed / x[DROOP_PU] - limit_droop(own, v_pu);
    damp(own, torque);
    own->speed += dt * x[DROOP_PU] / (2 * x[INERTIA_S] * x[DROOP_PU] + dt) * torque;
    own->speed = clipped(own->speed, -0.1, 0.1);
    return wanted;
}

/* Return the voltage across the filter that brings the current there. */
static double complex track(Vsg *own, double complex wanted, double complex v, double complex i) {
    double complex push = own->dt * 4000 * own->x_step * (wanted - i);
    double complex total = own->integral + own->dt * 200 * push;
    own->integral = clipped(creal(total), -0.25, 0.25) + clipped(cimag(total), -0.25, 0.25) * I;
    push += own->integral + 0.3 * (own->v_slow - v);
    return own->x_step * (limited(i + push * (1 / own->x_step), own->x[CURRENT_LIMIT_PU]) - i);
}

void vsg_step(Vsg *own, double dt) {
    double *x = own->x;
    if (dt != own->dt) prepare(own, dt);
    double complex v = voltage(x) * conj(own->rotor), i = current(x) * conj(own->rotor);
    own->v_slow += dt * 100 * (v - own->v_slow);
    double complex push = track(own, swing(own, v), v, i);
    double ahead = TAU * x[F_HZ] * dt * (own->speed + own->slip);
    own->rotor *= own->turn * (1 - 0.5 * ahead * ahead + ahead * I);
    own->rotor *= 1.5 - 0.5 * squared(own->rotor); /* which keeps its length at 1 */
    double complex legs = (v + own->z_filter * i + push) * own->rotor;
    legs *= 2 * SCALE * x[RATED_V] / x[DC_V];
    x[MA] = creal(legs);
    x[MB] = -0.5 * creal(legs) + SINE_120 * cimag(legs);
    x[MC] = -0.5 * creal(legs) - SINE_120 * cimag(legs);
}
