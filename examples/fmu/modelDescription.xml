<?xml version="1.0" encoding="UTF-8"?>
<fmiModelDescription fmiVersion="2.0" modelName="vsg" guid="gridtwin-example-vsg">
  <CoSimulation modelIdentifier="vsg" canHandleVariableCommunicationStepSize="true"
    canGetAndSetFMUstate="true" canSerializeFMUstate="true" canNotUseMemoryManagementFunctions="true"/>
  <ModelVariables>
    <ScalarVariable name="va" valueReference="0" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="vb" valueReference="1" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="vc" valueReference="2" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="ia" valueReference="3" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="ib" valueReference="4" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="ic" valueReference="5" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="p" valueReference="6" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="q" valueReference="7" causality="input"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="ma" valueReference="8" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="mb" valueReference="9" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="mc" valueReference="10" causality="output" initial="exact"><Real start="0"/></ScalarVariable>
    <ScalarVariable name="rating_va" valueReference="11" causality="parameter" variability="fixed"><Real start="120000"/></ScalarVariable>
    <ScalarVariable name="rated_v" valueReference="12" causality="parameter" variability="fixed"><Real start="400"/></ScalarVariable>
    <ScalarVariable name="dc_v" valueReference="13" causality="parameter" variability="fixed"><Real start="800"/></ScalarVariable>
    <ScalarVariable name="f_hz" valueReference="14" causality="parameter" variability="fixed"><Real start="50"/></ScalarVariable>
    <ScalarVariable name="inertia_s" valueReference="15" causality="parameter" variability="fixed"><Real start="1"/></ScalarVariable>
    <ScalarVariable name="droop_pu" valueReference="16" causality="parameter" variability="fixed"><Real start="0.01"/></ScalarVariable>
    <ScalarVariable name="q_droop_pu" valueReference="17" causality="parameter" variability="fixed"><Real start="0.05"/></ScalarVariable>
    <ScalarVariable name="current_limit_pu" valueReference="18" causality="parameter" variability="fixed"><Real start="1.2"/></ScalarVariable>
  </ModelVariables>
  <ModelStructure>
    <Outputs><Unknown index="9"/><Unknown index="10"/><Unknown index="11"/></Outputs>
  </ModelStructure>
</fmiModelDescription>
