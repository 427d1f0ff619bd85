"""What the nodes declare."""

from rcl_interfaces.msg import Parameter, ParameterType, ParameterValue
from rcl_interfaces.srv import DescribeParameters, GetParameters, ListParameters, SetParameters

from furuta_ros.contract import RigParams
from furuta_ros.contract.settings import Contract
from furuta_ros.graph.arguments import NodeParameters
from furuta_ros.sim.twin_rig import twin_dials

NUMBERS = (ParameterType.PARAMETER_INTEGER, ParameterType.PARAMETER_DOUBLE)


def test_every_parameter_has_a_description_and_a_range_and_is_read_only(launch, probe, tmp_path):
    rig = tmp_path / 'mon "pendule" à #2: 😀.yaml'
    rig.write_text("delay_s: 0.01")
    launch("sim", lockstep=True, rig=rig, seed=5, record=tmp_path / "bag")
    for node in ("sim_twin", "observation_builder", "policy", "recorder"):
        listed = probe.request(ListParameters, f"{node}/list_parameters").result.names
        names = sorted(set(listed) - {"use_sim_time", "start_type_description_service"})
        dials = twin_dials(RigParams()) if node == "sim_twin" else {}
        assert names == sorted([*NodeParameters.model_fields, *Contract.model_fields, *dials])
        reply = probe.request(DescribeParameters, f"{node}/describe_parameters", names=names)
        for each in reply.descriptors:
            is_number = each.type in NUMBERS or (
                each.dynamic_typing and not each.additional_constraints
            )
            is_live = (node, each.name) == ("policy", "arm_target_rad") or each.name in dials
            assert each.description and each.read_only != is_live, each.name
            assert bool(each.integer_range or each.floating_point_range) == is_number, each.name
        assert "velocity" in reply.descriptors[names.index("action_mode")].additional_constraints
        given = probe.request(GetParameters, f"{node}/get_parameters", names=["rig", "seed"]).values
        assert (given[0].string_value, given[1].integer_value) == (str(rig), 5)

    value = ParameterValue(type=ParameterType.PARAMETER_DOUBLE, double_value=10.0)
    change = [Parameter(name="max_velocity_rad_s", value=value)]
    reply = probe.request(SetParameters, "sim_twin/set_parameters", parameters=change)
    assert "read-only" in reply.results[0].reason
