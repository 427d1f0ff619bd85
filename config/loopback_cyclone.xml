<?xml version="1.0" encoding="UTF-8"?>
<!-- Cyclone DDS on 127.0.0.1 alone, with no multicast. -->
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <General>
      <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
      <AllowMulticast>false</AllowMulticast>
    </General>
    <Discovery>
      <ParticipantIndex>auto</ParticipantIndex>
      <MaxAutoParticipantIndex>40</MaxAutoParticipantIndex>
      <Peers><Peer Address="127.0.0.1"/></Peers>
      <SPDPInterval>400ms</SPDPInterval>
    </Discovery>
  </Domain>
</CycloneDDS>
