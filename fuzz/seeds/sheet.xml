<worksheet><dimension ref="A1:C4"/><sheetData>
<row r="1"><c r="A1" t="inlineStr"><is><t>a</t></is></c><c r="B1" t="str"><v>b&amp;</v></c><c t="s"><v>0</v></c></row>
<row r="2"><c r="A2" s="0"><v>1.5E3</v></c><c r="B2" t="b"><v>1</v></c><c r="C2" t="e"><v>#REF!</v></c></row>
<row><c r="A3"><f t="shared" si="0" ref="A3:A4">A2+1</f><v>2</v></c><c t="d"><v>2024-01-31</v></c></row>
<row><c r="A4"><f t="shared" si="0"/></c><c r="B4"><f t="array" ref="B4:C4">A1:B1</f><v/></c></row>
</sheetData></worksheet>
