"""The systems as MuJoCo models, written from their geometry and sharing nothing with the derivation."""

import math

import mujoco

TINY = 1e-13  # MuJoCo refuses a moving body with no mass or inertia at all


def _body(position, joint, mass, com, inertia, inside="", angle=0.0):
    moment = max(inertia, TINY)
    return f"""
    <body pos="{position[0]} {position[1]} 0" euler="0 0 {angle}">{joint}
      <inertial pos="{com[0]} {com[1]} 0" mass="{max(mass, TINY)}" diaginertia="{moment} {moment} {moment}"/>{inside}
    </body>"""


def _joint(p, name, kind):
    stops = f'range="{p[f"{name}_min"]} {p[f"{name}_max"]}"' if f"{name}_min" in p else ""
    axis = "0 0 1" if kind == "hinge" else "1 0 0"
    return f'<joint name="{name}" type="{kind}" axis="{axis}" damping="{p.get(f"{name}_damping", 0)}" {stops}/>'


def _tip(x, y):
    return f'<site name="tip" pos="{x} {y} 0"/>'


def _cart(p, inside):
    return _body((0, 0), _joint(p, "cart", "slide"), p["cart_mass"], (0, 0), 1, inside)


def _cart_pendulum(p):
    top = (0, p["pole_length"])
    pole = _body((0, 0), _joint(p, "pole", "hinge"), p["pole_mass"], top, p["pole_inertia"], _tip(*top))
    return _cart(p, pole), ["cart"]


def _double_pendulum(p):
    inside = _tip(0, p["outer_length"])
    for name, height in (("outer", p["inner_length"]), ("inner", 0)):
        com = (0, p[f"{name}_com_distance"])
        inside = _body((0, height), _joint(p, name, "hinge"), p[f"{name}_mass"], com, p[f"{name}_inertia"], inside)
    return _cart(p, inside), ["cart"]


def _arm(p):
    def link(number, position, joint, com_sign, inside, angle=0.0):
        com = (com_sign * p[f"link{number}_com_distance"], 0)
        return _body(position, joint, p[f"link{number}_mass"], com, p[f"link{number}_inertia"], inside, angle)

    payload = _body((p["link3_length"], 0), "", p["payload_mass"], (0, 0), 0, _tip(0, 0))
    hand = link(3, (0, 0), _joint(p, "wrist", "hinge"), 1, payload)
    slider = link(2, (p["link1_length"], 0), _joint(p, "slide", "slide"), -1, hand, p["slide_angle"])
    return link(1, (0, 0), _joint(p, "base", "hinge"), 1, slider), ["base", "slide", "wrist"]


def _excavator(p):
    inside = _tip(p["bucket_length"], 0)
    for name, offset in (("bucket", p["stick_length"]), ("stick", p["boom_length"]), ("boom", 0)):
        distance, angle = p[f"{name}_com_distance"], p[f"{name}_com_angle"]
        com = (distance * math.cos(angle), distance * math.sin(angle))
        inside = _body((offset, 0), _joint(p, name, "hinge"), p[f"{name}_mass"], com, p[f"{name}_inertia"], inside)
    return inside, ["boom", "stick", "bucket"]


BUILDERS = {
    "CartPendulum-v0": _cart_pendulum,
    "RPRArm-v0": _arm,
    "Excavator-v0": _excavator,
    "DoublePendulum-v0": _double_pendulum,
}


def mujoco_xml(id, params, timestep=0.02):
    bodies, driven = BUILDERS[id](params)
    motors = "".join(f'<motor joint="{name}"/>' for name in driven)
    return f"""
    <mujoco>
      <compiler angle="radian"/>
      <option gravity="0 {-params["gravity"]} 0" integrator="RK4" timestep="{timestep}">
        <flag contact="disable"/>
      </option>
      <worldbody>{bodies}</worldbody>
      <actuator>{motors}</actuator>
    </mujoco>"""


def mujoco_model(id, params, timestep=0.02):
    return mujoco.MjModel.from_xml_string(mujoco_xml(id, params, timestep))
