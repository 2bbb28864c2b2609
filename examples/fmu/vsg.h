/* A virtual synchronous generator that drives a bridge's three legs. */
#include <complex.h>

/* The value references of modelDescription.xml. */
enum {
    VA, VB, VC, IA, IB, IC, P, Q,
    MA, MB, MC,
    RATING_VA, RATED_V, DC_V, F_HZ, INERTIA_S, DROOP_PU, Q_DROOP_PU, CURRENT_LIMIT_PU,
    VARIABLES
};

/* It holds no pointer, so its bytes are its saved state. Phasors are in pu, in the rotor's frame. */
typedef struct {
    double x[VARIABLES];
    double complex rotor, v_slow, i_virtual, integral, set_power;
    double set_v, emf, soft, speed, slip, slow_lead, excess, q_slow;
    /* What follows from the length of a step. */
    double dt, x_step;
    double complex turn, z_filter, decay;
} Vsg;

void vsg_set_defaults(Vsg *own);
void vsg_start(Vsg *own);
void vsg_step(Vsg *own, double dt);
