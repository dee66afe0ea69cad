{# The labelling screen of a new project. label_config.py adds the style and the shots. #}
{% macro heading(text) %}
<Header value="{{ text }}" size="5" style="margin: 4px 0 0; font-size: 15px" />
{% endmacro %}
<View>
  <Style />
  <View className="screen">
    <View className="player">
      {# Without the frame rate, Label Studio would silently count 24 frames a second. #}
      <Video height="350" timelineHeight="100" name="video" value="$video" frameRate="$fps" />
      <TimelineLabels name="phase" toName="video">
        <Label value="start" hotkey="z" background="#64748b" />
        <Label value="contact" hotkey="c" background="#f59e0b" />
        <Label value="end" hotkey="v" background="#10b981" />
      </TimelineLabels>
      {{ heading("The batter's hand, as filmed") }}
      <Choices name="hand" toName="video" showInline="true">
        <Choice value="right" hotkey="k" html="Right-handed" />
        <Choice value="left" hotkey="l" html="Left-handed" />
      </Choices>
      {{ heading("Faults of technique (optional)") }}
      <Choices name="faults" toName="video" choice="multiple" showInline="true">
        {% for fault in faults %}
        <Choice value="{{ fault }}" hotkey="shift+{{ loop.index }}" html="{{ fault | shot }}" />
        {% endfor %}
      </Choices>
    </View>
    <View className="shots">
      {{ heading("Which shot?") }}
      <Choices required="true" requiredMessage="Choose a shot, No shot or Can't tell."
               name="shot" toName="video" choice="single-radio" />
    </View>
  </View>
</View>
