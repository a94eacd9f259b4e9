"""A message of each protobuf format, with its fields filled."""

ONNX = """ir_version: 10 opset_import { version: 21 }
graph {
  name: "g"
  node { op_type: "LeakyRelu" input: "x" output: "a" attribute { name: "alpha" f: 0.5 type: FLOAT } }
  node { op_type: "Add" input: "a" input: "w" output: "b" }
  node { op_type: "f" domain: "local" input: "b" output: "y" }
  initializer { name: "w" dims: 2 data_type: 1 float_data: [1, 2] }
  sparse_initializer {
    values { name: "s" dims: 1 data_type: 1 float_data: 1 } indices { dims: 1 data_type: 7 int64_data: 0 } dims: 4
  }
  input { name: "x" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  output { name: "y" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
  value_info { name: "a" type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } }
}
functions { name: "f" domain: "local" input: "p" output: "q" node { op_type: "Neg" input: "p" output: "q" } }"""


SAVED_MODEL = """meta_graphs {
  meta_info_def { tags: "serve" stripped_op_list { op { name: "Mul" attr { name: "T" type: "type" } } } }
  graph_def {
    node { name: "y" op: "Mul" input: "x" input: "k" attr { key: "T" value { type: DT_FLOAT } } }
    node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
    node { name: "k" op: "Const" attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 2 } } } }
    library { function {
      signature { name: "f" input_arg { name: "p" type: DT_FLOAT } output_arg { name: "q" type: DT_FLOAT } }
      node_def { name: "n" op: "Neg" input: "p" } ret { key: "q" value: "n:y:0" }
    } }
  }
  signature_def { key: "run" value {
    inputs { key: "x" value { name: "x:0" dtype: DT_FLOAT } } outputs { key: "y" value { name: "y:0" dtype: DT_FLOAT } }
  } }
}"""


TENSOR = "data_type: Float32 shape { dims: 2 layout: NC } data_format: Uncompressed"


TOPOLOGY = f"""name: "net"
nodes {{ name: "relu" op: ReLU parents: "data" src_tensors_indices: 0
  input_tensors {{ name: "data/out" {TENSOR} }} output_tensors {{ name: "relu/out" {TENSOR} }} }}
nodes {{ name: "data" op: Data
  input_tensors {{ name: "data/in" {TENSOR} }} output_tensors {{ name: "data/out" {TENSOR} }} }}"""


NETWORK = """specificationVersion: 4
description {
  input { name: "x" type { multiArrayType { shape: 2 dataType: FLOAT32 } } }
  output { name: "y" type { multiArrayType { shape: 2 dataType: FLOAT32 } } }
}
neuralNetwork {
  layers { name: "fc" input: "x" output: "a" innerProduct {
    inputChannels: 2 outputChannels: 2 hasBias: true bias { floatValue: [1, 2] }
    weights { rawValue: "ab" quantization { numberOfBits: 4 linearQuantization { scale: [1, 2] bias: [0, 1] } } }
  } }
  layers { name: "if" input: "a" branch { ifBranch { layers { input: "a" output: "y" activation { ReLU {} } } } } }
}"""


def mil_type(dtype, *shape):
    sizes = " ".join(f"dimensions {{ constant {{ size: {each} }} }}" for each in shape)
    return f"type {{ tensorType {{ dataType: {dtype} rank: {len(shape)} {sizes} }} }}"


def mil_input(key, binding):
    return f'inputs {{ key: "{key}" value {{ arguments {{ {binding} }} }} }}'


def mil_value(dtype, shape, values):
    return f"{mil_type(dtype, *shape)} immediateValue {{ tensor {{ {values} }} }}"


PAIR = mil_type("FLOAT32", 2)


PROGRAM = f"""{NETWORK.partition("neuralNetwork")[0]}
mlProgram {{ functions {{ key: "main" value {{
  inputs {{ name: "x" {PAIR} }} opset: "CoreML8"
  block_specializations {{ key: "CoreML8" value {{
    outputs: "y"
    operations {{ type: "constexpr_blockwise_shift_scale" outputs {{ name: "w" {PAIR} }}
      {mil_input("data", "value {" + mil_value("INT4", [2], "bytes { values: 'a' }") + "}")}
      {mil_input("scale", "value {" + mil_value("FLOAT32", [1], "floats { values: 2 }") + "}")} }}
    operations {{ type: "const" outputs {{ name: "n" {mil_type("INT32")} }}
      attributes {{ key: "val" value {{ {mil_value("INT32", [], "ints { values: 1 }")} }} }} }}
    operations {{ type: "f" outputs {{ name: "y" {PAIR} }}
      {mil_input("axis", "name: 'n'")} {mil_input("x", "name: 'x'")} {mil_input("y", "name: 'w'")} }}
  }} }}
}} }} }}"""
