import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from furuta_ros.policy.tensor_file import read_tensors, write_tensors

KINDS = st.sampled_from(["?", "u1", "i2", "i4", "i8", "f4", "f8"])


@given(st.dictionaries(st.text('a.é"0', min_size=1), arrays(KINDS, array_shapes(min_side=0))))
def test_the_safetensors_library_reads_what_is_written(tmp_path_factory, tensors):
    path = tmp_path_factory.mktemp("tensors") / "file"
    write_tensors(path, {name: tensor.T for name, tensor in tensors.items()})
    found = read_tensors(path, 1)
    assert found.keys() == tensors.keys()
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(found[name], tensor.T, strict=True)
    path.with_name("plain").touch()
    assert path.stat().st_mode == path.with_name("plain").stat().st_mode
