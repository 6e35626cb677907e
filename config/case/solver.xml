<?xml version="1.0" encoding="UTF-8" ?>
<svMultiPhysicsFile version="0.1">
  <GeneralSimulationParameters>
    <Continue_previous_simulation>false</Continue_previous_simulation>
    <Number_of_spatial_dimensions>3</Number_of_spatial_dimensions>
    <Number_of_time_steps>400</Number_of_time_steps>
    <Time_step_size>0.02</Time_step_size>
    <Spectral_radius_of_infinite_time_step>0.5</Spectral_radius_of_infinite_time_step>
    <Searched_file_name_to_trigger_stop>STOP_SIM</Searched_file_name_to_trigger_stop>
    <Save_results_to_VTK_format>true</Save_results_to_VTK_format>
    <Name_prefix_of_saved_VTK_files>result</Name_prefix_of_saved_VTK_files>
    <Increment_in_saving_VTK_files>2</Increment_in_saving_VTK_files>
    <Start_saving_after_time_step>351</Start_saving_after_time_step>
    <Increment_in_saving_restart_files>25</Increment_in_saving_restart_files>
  </GeneralSimulationParameters>
  <Add_mesh name="msh">
    <Mesh_file_path>mesh-complete/mesh-complete.mesh.vtu</Mesh_file_path>
    <Add_face name="cap_aorta">
      <Face_file_path>mesh-complete/mesh-surfaces/cap_aorta.vtp</Face_file_path>
    </Add_face>
    <Add_face name="cap_right_iliac">
      <Face_file_path>mesh-complete/mesh-surfaces/cap_right_iliac.vtp</Face_file_path>
    </Add_face>
    <Add_face name="cap_left_iliac">
      <Face_file_path>mesh-complete/mesh-surfaces/cap_left_iliac.vtp</Face_file_path>
    </Add_face>
    <Add_face name="wall">
      <Face_file_path>mesh-complete/mesh-surfaces/wall.vtp</Face_file_path>
    </Add_face>
  </Add_mesh>
  <Add_equation type="fluid">
    <Coupled>true</Coupled>
    <Min_iterations>3</Min_iterations>
    <Max_iterations>10</Max_iterations>
    <Tolerance>1e-3</Tolerance>
    <Backflow_stabilization_coefficient>0.2</Backflow_stabilization_coefficient>
    <Density>1.06</Density>
    <Viscosity model="Constant">
      <Value>0.04</Value>
    </Viscosity>
    <Output type="Spatial">
      <Velocity>true</Velocity>
      <Pressure>true</Pressure>
      <WSS>true</WSS>
    </Output>
    <Output type="B_INT">
      <Velocity>true</Velocity>
      <Pressure>true</Pressure>
    </Output>
    <LS type="NS">
      <Linear_algebra type="fsils">
        <Preconditioner>fsils</Preconditioner>
      </Linear_algebra>
      <Max_iterations>15</Max_iterations>
      <NS_GM_max_iterations>10</NS_GM_max_iterations>
      <NS_CG_max_iterations>500</NS_CG_max_iterations>
      <Tolerance>1e-3</Tolerance>
      <NS_GM_tolerance>1e-2</NS_GM_tolerance>
      <NS_CG_tolerance>1e-2</NS_CG_tolerance>
      <Krylov_space_dimension>100</Krylov_space_dimension>
    </LS>
    <Add_BC name="cap_aorta">
      <Type>Dir</Type>
      <Time_dependence>Unsteady</Time_dependence>
      <Temporal_values_file_path>inflow.flow</Temporal_values_file_path>
      <Profile>Parabolic</Profile>
      <Impose_flux>true</Impose_flux>
    </Add_BC>
    <Add_BC name="cap_right_iliac">
      <Type>Neu</Type>
      <Time_dependence>RCR</Time_dependence>
      <RCR_values>
        <Proximal_resistance>394.0</Proximal_resistance>
        <Capacitance>0.00023</Capacitance>
        <Distal_resistance>3844.0</Distal_resistance>
        <Distal_pressure>0.0</Distal_pressure>
        <Initial_pressure>0</Initial_pressure>
      </RCR_values>
    </Add_BC>
    <Add_BC name="cap_left_iliac">
      <Type>Neu</Type>
      <Time_dependence>RCR</Time_dependence>
      <RCR_values>
        <Proximal_resistance>306.0</Proximal_resistance>
        <Capacitance>0.000296</Capacitance>
        <Distal_resistance>2986.0</Distal_resistance>
        <Distal_pressure>0.0</Distal_pressure>
        <Initial_pressure>0</Initial_pressure>
      </RCR_values>
    </Add_BC>
    <Add_BC name="wall">
      <Type>Dir</Type>
      <Time_dependence>Steady</Time_dependence>
      <Value>0</Value>
    </Add_BC>
  </Add_equation>
</svMultiPhysicsFile>
